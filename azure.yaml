name: lakeload

# Some older versions ignore .funcignore, and their `azd down` can delete an existing lake's resource group.
requiredVersions:
  azd: ">= 1.31.2"

services:
  app:
    project: .
    language: python
    host: function
    remoteBuild: false
    hooks:
      prepackage:
        posix: {shell: sh, run: python3 -m infra.hooks.dependencies, interactive: true}
        windows: {shell: pwsh, run: python -m infra.hooks.dependencies; exit $LASTEXITCODE, interactive: true}

# A blob trigger's subscription needs a key that exists only once the code runs, so provisioning comes twice.
# azd skips the second when it has nothing to change.
workflows:
  up:
    steps:
      - azd: provision
      - azd: deploy --all
      - azd: provision

hooks:
  postprovision:
    posix: {shell: sh, run: python3 -m infra.hooks.database_user, interactive: true}
    windows: {shell: pwsh, run: python -m infra.hooks.database_user; exit $LASTEXITCODE, interactive: true}
  postdeploy:
    posix: {shell: sh, run: azd env set LAKELOAD_CODE_DEPLOYED true}
    windows: {shell: pwsh, run: azd env set LAKELOAD_CODE_DEPLOYED true}
  postdown:
    posix: {shell: sh, run: azd env set LAKELOAD_CODE_DEPLOYED false}
    windows: {shell: pwsh, run: azd env set LAKELOAD_CODE_DEPLOYED false}
