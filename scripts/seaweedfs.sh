#!/usr/bin/env bash
# Runs SeaweedFS on loopback, as an S3 server for the archive's tests. It is installed from conda-forge with micromamba.
#
#   WEIR_TEST_S3=$(scripts/seaweedfs.sh start) go test ./internal/connect/archive ./integration
#   scripts/seaweedfs.sh stop
#
# SEAWEED_DIR holds its data. It takes SEAWEED_PORT and the seven ports after it.
# Its key is weir-test, with the secret weir-test-secret.
set -euo pipefail

version=4.18
home=${XDG_CACHE_HOME:-$HOME/.cache}/weir/seaweedfs-$version
dir=${SEAWEED_DIR:-${TMPDIR:-/tmp}/weir-seaweedfs}
port=${SEAWEED_PORT:-28333}

start() {
	if [[ ! -x $home/bin/weed ]]; then
		micromamba create -y -q -p "$home" -c conda-forge "seaweedfs=$version" >&2
	fi
	mkdir -p "$dir"
	cat >"$dir/s3.json" <<-JSON
		{"identities": [{"name": "test", "actions": ["Admin", "Read", "List", "Write"],
		  "credentials": [{"accessKey": "weir-test", "secretKey": "weir-test-secret"}]}]}
	JSON
	"$home/bin/weed" -logtostderr=true server -dir="$dir" -ip=127.0.0.1 -ip.bind=127.0.0.1 \
		-s3 -s3.config="$dir/s3.json" -s3.port="$port" -s3.port.grpc=$((port + 1)) -s3.port.iceberg=0 \
		-master.port=$((port + 2)) -master.port.grpc=$((port + 3)) -master.telemetry=false -master.volumeSizeLimitMB=64 \
		-volume.port=$((port + 4)) -volume.port.grpc=$((port + 5)) -volume.max=1000 -volume.minFreeSpace=0 \
		-filer.port=$((port + 6)) -filer.port.grpc=$((port + 7)) \
		-filer.localSocket="$dir/filer.sock" -s3.localSocket="$dir/s3.sock" </dev/null >"$dir/log" 2>&1 &
	local pid=$!
	echo "$pid" >"$dir/pid"
	for _ in {1..240}; do
		kill -0 "$pid" 2>/dev/null || break
		if (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; then
			echo "http://127.0.0.1:$port"
			return
		fi
		sleep 0.25
	done
	tail -n 20 "$dir/log" >&2
	stop
	echo "SeaweedFS did not start" >&2
	return 1
}

stop() {
	[[ -f $dir/pid ]] || return 0
	local pid
	pid=$(<"$dir/pid")
	# The number may by now be another process's.
	if [[ $(ps -ww -o args= -p "$pid") == *"-dir=$dir "* ]]; then kill -KILL "$pid"; fi
	rm -f "$dir/pid"
}

case ${1:-} in
start | stop) "$1" ;;
*)
	echo "usage: $0 start|stop" >&2
	exit 2
	;;
esac
