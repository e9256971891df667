"""Which of the user's environment variables a command gets."""

import fnmatch
import os
import re
from collections.abc import Sequence

from experts.environment import NO_PLUGINS, REPOSITORY_VARIABLE, keyless_env
from experts.permissions.credentials import holds_login

_LISTED = """
    PATH HOME USER LOGNAME SHELL TMPDIR TZ TZDIR LANG LANGUAGE LC_* LOCALE_ARCHIVE CI SOURCE_DATE_EPOCH
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
    SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE GIT_SSL_CAINFO
    GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_EXEC_PATH PRE_COMMIT_HOME
    PYTHON* VIRTUAL_ENV PYENV_* PIP_* PIPX_* PIPENV_* UV_* POETRY_* PDM_* HATCH_* TOX_* PYTEST_ADDOPTS WORKON_HOME
    CONDA_* MAMBA_* PIXI_* OMP_* OPENBLAS_* MKL_* CUDA_HOME CUDA_PATH
    NODE_ENV NODE_PATH NODE_OPTIONS NODE_EXTRA_CA_CERTS NVM_* FNM_* VOLTA_HOME NPM_CONFIG_* npm_config_* COREPACK_*
    YARN_* PNPM_HOME BUN_INSTALL DENO_DIR PLAYWRIGHT_BROWSERS_PATH PUPPETEER_* CYPRESS_CACHE_FOLDER CHROME_BIN
    CARGO_* RUSTUP_* RUSTC RUSTFLAGS RUSTDOCFLAGS RUST_BACKTRACE RUST_MIN_STACK
    GOROOT GOPATH GOBIN GOMODCACHE GOFLAGS GOPROXY GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB GOTOOLCHAIN GOOS GOARCH
    GOEXPERIMENT GO111MODULE CGO_*
    JAVA_HOME JAVA_OPTS JAVA_TOOL_OPTIONS CLASSPATH MAVEN_HOME MAVEN_OPTS M2_HOME GRADLE_HOME GRADLE_OPTS
    GRADLE_USER_HOME SBT_OPTS SDKMAN_DIR ANDROID_HOME ANDROID_SDK_ROOT ANDROID_NDK_HOME
    GEM_HOME GEM_PATH RUBYLIB RUBYOPT RBENV_* BUNDLE_PATH BUNDLE_GEMFILE BUNDLE_APP_CONFIG BUNDLE_WITHOUT
    DOTNET_ROOT DOTNET_CLI_* DOTNET_NOLOGO NUGET_PACKAGES PERL5LIB R_HOME R_LIBS* JULIA_DEPOT_PATH JULIA_PROJECT
    MIX_HOME MIX_ENV ERL_LIBS OPAM_SWITCH_PREFIX OCAML* CAML_LD_LIBRARY_PATH PUB_CACHE FLUTTER_ROOT LUA_PATH LUA_CPATH
    CC CXX FC AR LD CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH
    LD_LIBRARY_PATH DYLD_*_PATH PKG_CONFIG_* CMAKE_* VCPKG_ROOT SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET
    ASDF_* MISE_* NIX_* HOMEBREW_PREFIX
"""
_NAMES = set(_LISTED.split())
_GLOBS = re.compile("|".join(name.replace("*", ".*") for name in _NAMES if "*" in name))
_UNUSABLE = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR")  # they name a folder that commands cannot write
_PATHS = re.compile(r"[/.][^=:]*(:(?!//)[^=:]*)*")  # such as /opt/secret:/usr/bin
_NEVER = re.compile(rf"ROOROO_.*|{REPOSITORY_VARIABLE.pattern}")  # not even with `pass_env`


def passed(pass_env: Sequence[str] = ()) -> dict[str, str]:
    """The listed variables that hold no login, and all that the user asks for by name or glob."""
    listed = {name: value for name, value in keyless_env().items() if _is_listed(name)}
    env = {name: value for name, value in listed.items() if _PATHS.fullmatch(value) or not holds_login(value)}
    for pattern in pass_env:
        env |= {name: os.environ[name] for name in fnmatch.filter(os.environ, pattern) if not _NEVER.fullmatch(name)}
    return env


def _is_listed(name: str) -> bool:
    return (name in _NAMES or bool(_GLOBS.fullmatch(name))) and name not in _UNUSABLE


def withheld(pass_env: Sequence[str]) -> list[str]:
    """The names that `pass_env` could add."""
    users = {name for name, value in os.environ.items() if (name, value) != NO_PLUGINS}
    return sorted(name for name in users - passed(pass_env).keys() if not _NEVER.fullmatch(name))
