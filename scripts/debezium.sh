#!/usr/bin/env bash
# Fetches Kafka Connect and Debezium's PostgreSQL connector for tests, and prints the folder of their jars. Needs Maven.
set -euo pipefail

kafka_version=4.4.0
debezium_version=3.7.1.Final
log4j_version=2.25.5 # the one that Kafka depends on
jars=${XDG_CACHE_HOME:-$HOME/.cache}/weir/debezium-$debezium_version-$kafka_version

if [[ ! -d $jars ]]; then
	echo "Fetching Kafka Connect $kafka_version and Debezium $debezium_version" >&2
	mkdir -p "${jars%/*}"
	work=$(mktemp -d "$jars.XXXXXX")
	trap 'rm -r "$work"' EXIT
	{
		echo '<project><modelVersion>4.0.0</modelVersion>'
		echo '<groupId>weir</groupId><artifactId>connect</artifactId><version>0</version><dependencies>'
		printf '<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n' \
			org.apache.kafka connect-runtime "$kafka_version" \
			org.apache.kafka connect-json "$kafka_version" \
			io.debezium debezium-connector-postgres "$debezium_version" \
			org.apache.logging.log4j log4j-slf4j-impl "$log4j_version"
		echo '</dependencies></project>'
	} >"$work/pom.xml"
	mvn --batch-mode --quiet --file "$work/pom.xml" -DoutputDirectory=jars \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies >&2
	[[ -d $jars ]] || mv "$work/jars" "$jars"
fi
echo "$jars"
