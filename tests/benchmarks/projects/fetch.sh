# Each function unpacks a project's published source into the current folder. $TOOLS is a folder for downloads.

unpack() {
    tar -xf "$1" --strip-components=1 --no-same-owner
    rm -rf "$1" ./*.egg-info src/*.egg-info
    # Published archives often lack the project's .gitignore.
    printf '%s\n' "" .venv .tox __pycache__ '*.egg-info' '*.so' .coverage node_modules .nyc_output coverage \
        /build /target >> .gitignore
}

from_pypi() {
    python3 -m pip download -q --no-deps --no-binary "${1%%=*}" "$1"
    unpack ./*.tar.gz
}

from_npm() {
    unpack "$(npm pack --silent "$1")"
}

from_debian() {
    local apt=(-qq -o "Dir::Etc::SourceList=$TOOLS/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o "Dir::State::Lists=$TOOLS/lists" -o "Dir::Cache=$TOOLS/apt-cache")
    if ! [ -d "$TOOLS/lists" ]; then
        mkdir -p "$TOOLS/lists/partial" "$TOOLS/apt-cache"
        echo "deb-src http://deb.debian.org/debian bookworm main" > "$TOOLS/sources.list"
        apt-get "${apt[@]}" update
    fi
    apt-get "${apt[@]}" source --tar-only "$1"
    rm -f ./*.debian.tar.*
    unpack ./*.orig.tar.*
}

from_debian_crate() {
    apt-get -qq download "librust-$1-dev"
    dpkg-deb --extract ./*.deb "$TOOLS/$1"
    rm ./*.deb
    tar -cf crate.tar -C "$TOOLS/$1/usr/share/cargo/registry" "$(ls "$TOOLS/$1/usr/share/cargo/registry")"
    unpack crate.tar
}
