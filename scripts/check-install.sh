#!/usr/bin/env bash
# Installs the package outside the checkout in each way that docs/install.md gives, and runs what was installed.
# The git installs take the last commit.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export npm_config_audit=false npm_config_fund=false npm_config_prefer_offline=true npm_config_loglevel=error
cd "$scratch"

fail() {
  echo "check-install: $*" >&2
  exit 1
}

# Reading YAML loads a dependency, and the rest is in the bundle. Anything on stderr, such as a warning, is a fault.
check_commands() {
  local bin=$1 command
  for command in "$checkout"/bin/*; do "$bin/${command##*/}" --version >/dev/null; done
  "$bin/kafka-remove-brokers" --snapshot "$checkout/docs/examples/cluster.yaml" --broker-id 4 --delete >out 2>err
  grep -q "Remove broker 4" out && [[ ! -s err ]] || fail "$bin/kafka-remove-brokers printed: $(cat out err)"
}

check_project() (
  mkdir "$1" && cd "$1"
  echo '{ "private": true }' >package.json
  npm install "$2"
  check_commands node_modules/.bin
  node --input-type=module -e '
    import { createRequire } from "node:module";
    import { plan, readSnapshot } from "kafka-ballast";
    createRequire(import.meta.url)("kafka-ballast/schemas/plan.json");
    await plan(await readSnapshot("node_modules/kafka-ballast/docs/examples/cluster.yaml"), { removeBrokers: [4] });'
)

check_global() {
  npm install --global --prefix "$scratch/$1" "${@:2}"
  check_commands "$scratch/$1/bin"
}

tarball=$scratch/$(npm pack --silent "$checkout")
tar -tzf "$tarball" >files
if grep -Ev '^package/(package\.json|README\.md|CHANGELOG\.md|(bin|deploy|dist|docs)/.*)$' files; then fail "those do not belong in the package"; fi
for file in THIRD-PARTY-LICENSES.txt types/index.d.ts cli/plan-worker.cjs; do grep -qx "package/dist/$file" files || fail "$file is missing"; done

check_project from-tarball "$tarball"
check_global global-from-tarball "$tarball"
git_url=git+file://$checkout#$(git -C "$checkout" rev-parse HEAD)
check_project from-git "$git_url"
check_global global-from-git --install-links "$git_url"
echo "Every way to install works."
