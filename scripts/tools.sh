# shellcheck shell=bash
# Installs what the tests and benchmarks need on Debian or Ubuntu. Each step does nothing when its tool is there.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TOOLS=$ROOT/.tools
AZURITE_VERSION=3.37.0
BICEP_VERSION=0.29.47
NODE_VERSION=26.15.1
PYTHON_VERSION=$(<"$ROOT/.python-version")
export PATH=$TOOLS/venv/bin:$TOOLS/bin:$TOOLS/node/bin:$PATH:/usr/sbin
mkdir -p "$TOOLS/bin"

say() { echo "== $*" >&2; }
fail() { echo "error: $*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }
# Being on PATH is not enough: pyenv puts a shim there for every version's programs.
works() { "$1" --version >/dev/null 2>&1; }

apt_install() {
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    has apt-get || fail "install these first, or use Debian or Ubuntu: $*"
    if ((EUID != 0)); then
        has sudo || fail "run this as root, or install these first: $*"
        as_root=(sudo "${as_root[@]}")
    fi
    say "Installing $*"
    "${as_root[@]}" apt-get -qq update || say "Some package lists could not be updated"
    "${as_root[@]}" apt-get -qq -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "$@" >&2
}

conda_install() {
    say "Installing ${*:2} from conda-forge"
    rm -rf "${TOOLS:?}/$1"
    micromamba create -q -y -p "$TOOLS/$1" --override-channels -c conda-forge "${@:2}" >&2
}

install_uv() {
    works uv && return
    say "Installing uv"
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv ca-certificates
    python3 -m venv --clear "$TOOLS/uv"
    "$TOOLS/uv/bin/python" -m pip install -q uv >&2
    ln -sf "$TOOLS/uv/bin/uv" "$TOOLS/bin/uv"
    hash -r
}

create_venv() {
    local python program=python$PYTHON_VERSION
    for python in "$program" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$PYTHON_VERSION".*/bin/"$program" "$TOOLS/python/bin/$program" ""; do
        works "$python" && break
    done
    if [[ -z $python ]] && has micromamba; then
        conda_install python "python=$PYTHON_VERSION"
        python=$TOOLS/python/bin/$program
    fi
    # Asked for a bare version, uv downloads it.
    python=$("${python:-false}" -c 'import sys; print(sys.executable)' || echo "$PYTHON_VERSION")
    uv venv -q --clear --python "$python" "$TOOLS/venv"
}

install_python_packages() {
    local wanted stamp=$TOOLS/venv/installed-from
    install_uv
    wanted="$ROOT $(cat "$ROOT/pyproject.toml" "$ROOT/shared/common/version.py" "$ROOT/requirements-dev.txt" | sha256sum)"
    works "$TOOLS/venv/bin/python" && [[ $(cat "$stamp" 2>/dev/null) == "$wanted" ]] && return
    say "Installing the pinned Python packages"
    create_venv
    uv pip install -q --python "$TOOLS/venv" --no-deps --compile-bytecode -r "$ROOT/requirements-dev.txt" -e "$ROOT"
    echo "$wanted" >"$stamp"
}

postgres_bin() { compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -1 | xargs -r dirname || true; }
has_library() { [[ $(ldconfig -p) == *"$1"* ]]; }
has_recent_node() { node -e "process.exit(parseInt(process.versions.node) < ${NODE_VERSION%%.*} ? 1 : 0)" 2>/dev/null; }

install_system_packages() {
    local missing=()
    [[ -n $(postgres_bin) ]] || missing+=(postgresql)
    has mariadbd && has my_print_defaults || missing+=(mariadb-server-core mariadb-client-core)
    has_library libodbc.so.2 || missing+=(unixodbc)
    # The SQL Server driver links to these.
    has_library libltdl.so.7 || missing+=(libltdl7)
    has_library libgssapi_krb5.so.2 || missing+=(libgssapi-krb5-2)
    # And Node.js to this.
    has_library libatomic.so.1 || missing+=(libatomic1)
    has git || missing+=(git)
    if ! has chromium && ! has chromium-browser; then
        if grep -qi ubuntu /etc/os-release; then missing+=(chromium-browser); else missing+=(chromium); fi
    fi
    ((${#missing[@]} == 0)) || apt_install "${missing[@]}"
}

processor() { uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/'; }

download() {
    say "Downloading $1"
    has curl || apt_install curl ca-certificates
    curl -fsSL --retry 3 "$1"
}

# Debian 12 and Ubuntu 24.04 package a Node.js that is too old.
install_node() {
    has_recent_node && has npm && return
    if has micromamba; then
        conda_install node "nodejs=${NODE_VERSION%%.*}"
    else
        mkdir -p "$TOOLS/node"
        download "https://nodejs.org/dist/v$NODE_VERSION/node-v$NODE_VERSION-linux-$(processor).tar.gz" |
            tar -xz --strip-components=1 -C "$TOOLS/node"
    fi
    hash -r
}

install_azurite() {
    [[ $(cat "$TOOLS/azurite/installed-version" 2>/dev/null) == "$AZURITE_VERSION" ]] && return
    say "Installing Azurite $AZURITE_VERSION"
    mkdir -p "$TOOLS/azurite"
    npm install --prefix "$TOOLS/azurite" --ignore-scripts --no-audit --no-fund --loglevel=error "azurite@$AZURITE_VERSION" >&2
    echo "$AZURITE_VERSION" >"$TOOLS/azurite/installed-version"
}

install_bicep() {
    has bicep && return
    if has micromamba; then
        conda_install bicep "bicep=$BICEP_VERSION" dotnet=8
    else
        mkdir -p "$TOOLS/bicep/bin"
        download "https://github.com/Azure/bicep/releases/download/v$BICEP_VERSION/bicep-linux-$(processor)" \
            >"$TOOLS/bicep/bin/bicep"
        chmod +x "$TOOLS/bicep/bin/bicep"
    fi
    cat >"$TOOLS/bin/bicep" <<'WRAPPER'
#!/bin/sh
home=$(dirname "$(readlink -f "$0")")/../bicep
export CONDA_PREFIX="$home" DOTNET_ROOT="$home/lib/dotnet"
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
exec "$home/bin/bicep" "$@"
WRAPPER
    chmod +x "$TOOLS/bin/bicep"
}

install_tools() {
    # Two runs that start together take turns.
    {
        flock 9
        install_system_packages
        install_python_packages
        install_node
        install_azurite
        install_bicep
    } 9>"$TOOLS/lock"
    hash -r
}
