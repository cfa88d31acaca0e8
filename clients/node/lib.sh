# shellcheck shell=bash
# For the scripts that run the client or its example on a throwaway cluster.

# shellcheck source=test/harness/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../test/harness/lib.sh"

readonly OLDEST_NODE=20

# install_dependencies FOLDER: installs what an npm package's lock file names.
install_dependencies() {
	(cd "$ROOT/$1" && npm ci --include=dev --prefer-offline --no-audit --no-fund --loglevel=error) >&2
}

# build_packages FOLDER...: installs each npm package's dependencies and compiles it.
build_packages() {
	local folder

	command -v npm >/dev/null || require_packages nodejs npm
	(($(node -p 'parseInt(process.versions.node)') >= OLDEST_NODE)) ||
		die "this needs Node.js $OLDEST_NODE or later on the PATH"
	for folder; do
		say "Building $folder"
		install_dependencies "$folder"
		(
			cd "$ROOT/$folder" || exit
			rm -rf dist
			npm run --silent build
		) >&2
	done
}
