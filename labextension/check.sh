#!/usr/bin/env bash
# Fails unless the committed bundle is what the source builds. To renew it: npm ci && npm run build
set -euo pipefail
cd "$(dirname "$0")"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r .npmrc package.json package-lock.json rspack.config.js tsconfig.json src "$scratch"
(cd "$scratch" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error && npm run --silent build)
diff -rq bundle "$scratch/bundle"
