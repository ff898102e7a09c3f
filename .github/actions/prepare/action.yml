name: prepare
description: Readies an Ubuntu runner for the project's scripts.

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version-file: .python-version
    - uses: actions/setup-node@v5
      with:
        node-version: "26"
    - name: Remove the runner's MySQL, which MariaDB cannot be installed beside
      shell: bash
      run: |
        sudo DEBIAN_FRONTEND=noninteractive apt-get purge -y 'mysql-server*' 'mysql-client*'
        sudo rm -rf /var/lib/mysql
    - name: Install Microsoft's ODBC driver
      shell: bash
      run: |
        curl -fsSL -o "$RUNNER_TEMP/microsoft.deb" https://packages.microsoft.com/config/ubuntu/24.04/packages-microsoft-prod.deb
        sudo dpkg --install --force-confnew --force-confmiss "$RUNNER_TEMP/microsoft.deb"
        sudo apt-get update
        sudo ACCEPT_EULA=Y apt-get install -y msodbcsql18
