#!/usr/bin/env bash
# Runs Apache Kafka in KRaft mode on loopback, for tests. Needs Java 17 and Maven.
set -euo pipefail

usage() {
	cat >&2 <<'END'
usage: kafka.sh start [NODE]      start the cluster, or one node of it again; print the brokers
       kafka.sh stop [NODE]       shut down cleanly, keeping the data
       kafka.sh kill [NODE]       crash, keeping the data
       kafka.sh restart [NODE]    stop, then start with the same settings
       kafka.sh tool CLASS ARG... run a Kafka tool, such as org.apache.kafka.tools.TopicCommand

KAFKA_DIR         folder for data, logs and settings (.cache/kafka in the checkout)
KAFKA_PORT        first of nine ports (9092); nodes 1 to 3 serve clients on the first three.
                  Stay below 32768, where the system takes ports for outgoing connections.
KAFKA_NODES       1 (the default) or 3
KAFKA_HEAP        each node's heap (512m)
KAFKA_PROPERTIES  lines that add to or override server.properties. In them, {port},
                  {controller_port} and {spare_port} stand for the node's three ports.
KAFKA_SCRAM       a first user, such as SCRAM-SHA-256=[name=admin,password=secret]
END
	exit 2
}

version=4.4.0
log4j_version=2.25.5 # the one that Kafka depends on
jars=${XDG_CACHE_HOME:-$HOME/.cache}/weir/kafka-$version
dir=${KAFKA_DIR:-$(dirname "$0")/../.cache/kafka}
base_port=${KAFKA_PORT:-9092}
node_count=${KAFKA_NODES:-1}

fail() {
	echo "kafka.sh: $*" >&2
	exit 1
}

fetch_jars() {
	[[ -d $jars ]] && return
	echo "Fetching Apache Kafka $version" >&2
	mkdir -p "${jars%/*}"
	local work
	work=$(mktemp -d "$jars.XXXXXX")
	{
		echo '<project><modelVersion>4.0.0</modelVersion>'
		echo '<groupId>weir</groupId><artifactId>broker</artifactId><version>0</version><dependencies>'
		printf '<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n' \
			org.apache.kafka kafka_2.13 "$version" \
			org.apache.kafka kafka-tools "$version" \
			org.apache.logging.log4j log4j-slf4j-impl "$log4j_version"
		echo '</dependencies></project>'
	} >"$work/pom.xml"
	mvn --batch-mode --quiet --file "$work/pom.xml" -DoutputDirectory=jars \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies >&2
	[[ -d $jars ]] || mv "$work/jars" "$jars"
	rm -r "$work"
}

tool() {
	java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp "$jars/*" "$@"
}

configure() {
	[[ $node_count == [13] ]] || fail "KAFKA_NODES must be 1 or 3, not $node_count"
	local node voters=() quorum=$((node_count / 2 + 1))
	for node in $(seq "$node_count"); do
		voters+=("$node@127.0.0.1:$((base_port + node + 2))")
	done
	for node in $(seq "$node_count"); do
		local home=$dir/node$node port=$((base_port + node - 1))
		mkdir -p "$home"
		echo "127.0.0.1:$port" >"$home/address"
		sed "s/{port}/$port/g; s/{controller_port}/$((port + 3))/g; s/{spare_port}/$((port + 6))/g" \
			>"$home/server.properties" <<-END
				process.roles=broker,controller
				node.id=$node
				log.dirs=$home/data
				listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}
				controller.listener.names=CONTROLLER
				controller.quorum.voters=$(IFS=, && echo "${voters[*]}")
				default.replication.factor=$node_count
				min.insync.replicas=$quorum
				offsets.topic.num.partitions=4
				offsets.topic.replication.factor=$node_count
				transaction.state.log.num.partitions=4
				transaction.state.log.replication.factor=$node_count
				transaction.state.log.min.isr=$quorum
				transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
				group.initial.rebalance.delay.ms=0
				group.min.session.timeout.ms=1000
				log.cleaner.dedupe.buffer.size=16777216
				${KAFKA_PROPERTIES:-}
			END
		tool kafka.tools.StorageTool format --ignore-formatted --cluster-id d2Vpci10ZXN0LWJyb2tlcg \
			--config "$home/server.properties" ${KAFKA_SCRAM:+--add-scram "$KAFKA_SCRAM"} >"$home/log" 2>&1 ||
			fail "cannot format $home: $(cat "$home/log")"
	done
}

# running looks at the command line too, since a stale process ID may be another program's by now.
running() {
	[[ -f $1/pid && $(ps -ww -o args= -p "$(cat "$1/pid")") == *"$1/server.properties"* ]]
}

start() {
	local home addresses=() deadline=$((SECONDS + 180))
	for home; do
		[[ -f $home/server.properties ]] || fail "no node at $home"
		addresses+=("$(cat "$home/address")")
		running "$home" && continue
		rm -f "$home/log" # or the last run's start could pass for this one's
		nohup java -Xmx"${KAFKA_HEAP:-512m}" -XX:+UseSerialGC -Dlog4j2.level=INFO -cp "$jars/*" \
			kafka.Kafka "$home/server.properties" </dev/null >"$home/log" 2>&1 &
		echo $! >"$home/pid"
	done
	for home; do
		until grep -qs 'Kafka Server started' "$home/log"; do
			sleep 0.2
			kill -0 "$(cat "$home/pid")" 2>/dev/null || fail "$home ended while starting: $(tail -n 30 "$home/log")"
			((SECONDS < deadline)) || fail "$home is not up after three minutes: see $home/log"
		done
	done
	(IFS=, && echo "${addresses[*]}")
}

# stop escalates after a while: a node that has lost its quorum waits minutes for leave to go.
stop() {
	local signal=$1 home deadline=$((SECONDS + 20))
	shift
	for home; do
		if running "$home"; then kill -s "$signal" "$(cat "$home/pid")"; fi
	done
	for home; do
		while running "$home"; do
			((SECONDS < deadline)) || kill -s KILL "$(cat "$home/pid")" || true
			sleep 0.2
		done
		rm -f "$home/pid"
	done
}

action=${1:-}
case $action in
start | stop | kill | restart) [[ $# -le 2 && ${2:-1} == [123] ]] || usage ;;
tool)
	fetch_jars
	tool "${@:2}"
	exit
	;;
*) usage ;;
esac

mkdir -p "$dir"
dir=$(cd "$dir" && pwd -P)
if [[ $action == start && $# -eq 1 ]]; then
	for home in "$dir"/node?; do
		if running "$home"; then fail "a cluster is already running in $dir"; fi
	done
	fetch_jars
	configure
fi
homes=("$dir"/node${2:-?})
case $action in
start) start "${homes[@]}" ;;
stop) stop TERM "${homes[@]}" ;;
kill) stop KILL "${homes[@]}" ;;
restart)
	stop TERM "${homes[@]}"
	start "${homes[@]}"
	;;
esac
