#!/usr/bin/env bash
# Runs a throwaway Apache Kafka on loopback, for tests.
set -euo pipefail

usage() {
	cat >&2 <<'EOF'
usage: scripts/kafka.sh COMMAND [--dir D] [--port P] [--nodes 1|3] [--node N] [--fence MS] [--policy F]

  start    start the nodes that are down, and print the tests' variables:
           vars=$(scripts/kafka.sh start) && eval "$vars"
  stop     stop the nodes; their data stays in the folder
  kill     the same, with SIGKILL
  restart  stop, then start
  fetch    only download Apache Kafka

  --dir    the cluster's folder (default: otstream/cluster in the user's cache)
  --port   the first of the 30 ports that a new cluster may use (default: 19092)
  --nodes  the size of a new cluster (default: 1)
  --node   act on this node alone, counting from 0
  --fence  a new cluster's broker.session.timeout.ms (default: Kafka's, 9000)
  --policy a Java file with a new cluster's CreateTopicPolicy, which needs javac

Node N serves plain text on P+N, and SCRAM-SHA-512 over TLS on P+20+N. There
the user "otstream" has no permission until given ACLs through the plain port.
On P+25+N, SASL sessions end after 10 s, and it takes PLAIN as "admin". That user
may do anything. Both take OAUTHBEARER with any unsigned JWT.
It needs Java 17 or later, and Maven to download.
OTSTREAM_TEST_KAFKA_VERSION chooses another Apache Kafka than 4.4.0.
EOF
	exit 2
}

fail() {
	echo "kafka.sh: $*" >&2
	exit 1
}

version=${OTSTREAM_TEST_KAFKA_VERSION:-4.4.0}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/otstream
libs=$cache/kafka-$version
dir=$cache/cluster port='' nodes='' only='' fence=9000 policy=''
jvm=(java -Xms64m -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1
	-Dorg.slf4j.simpleLogger.defaultLogLevel=warn -Dorg.slf4j.simpleLogger.showDateTime=true
	-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS
	-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info)

fetch() {
	[[ -f $libs/kafka-tools-$version.jar ]] && return
	command -v mvn >/dev/null || fail "downloading Apache Kafka needs Maven (mvn)"
	echo "kafka.sh: downloading Apache Kafka $version to $libs" >&2
	mkdir -p "$cache"
	local work
	work=$(mktemp -d "$cache/fetch.XXXXXX")
	cat >"$work/pom.xml" <<EOF
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>otstream</groupId><artifactId>kafka</artifactId><version>0</version>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>$version</version></dependency>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka-tools</artifactId><version>$version</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
EOF
	mvn -B -q -f "$work/pom.xml" dependency:copy-dependencies -DoutputDirectory="$work/libs" >&2
	if [[ -d $libs ]]; then mv "$work/libs/kafka-tools-$version.jar" "$libs"; else mv "$work/libs" "$libs"; fi
	rm -r "$work"
}

secret() { od -An -N11 -tx1 /dev/urandom | tr -d ' \n'; }

# create writes a new cluster's certificate, settings and empty logs.
create() {
	local id password voters='' formatters=() n
	id=$(secret) password=$(secret)
	(umask 077 && echo "$password" >"$dir/password")
	rm -f "$dir/broker.p12"
	local store=(-alias broker -keystore "$dir/broker.p12" -storepass "$password")
	keytool -genkeypair "${store[@]}" -keyalg EC -dname CN=localhost -ext san=dns:localhost,ip:127.0.0.1 -validity 3650
	keytool -exportcert "${store[@]}" -rfc >"$dir/ca.pem"
	[[ -z $policy ]] || javac -J-XX:TieredStopAtLevel=1 -proc:none -cp "$libs/*" -d "$dir/classes" "$policy"
	for ((n = 0; n < nodes; n++)); do voters+=,$n@127.0.0.1:$((port + 10 + n)); done
	for ((n = 0; n < nodes; n++)); do
		local listeners=PLAINTEXT://127.0.0.1:$((port + n)),SASL_SSL://127.0.0.1:$((port + 20 + n)),EXPIRING://127.0.0.1:$((port + 25 + n))
		cat >"$dir/$n.properties" <<EOF
node.id=$n
process.roles=broker,controller
controller.quorum.voters=${voters#,}
controller.listener.names=CONTROLLER
# The defaults depose a healthy controller on a busy machine.
controller.quorum.fetch.timeout.ms=6000
controller.quorum.request.timeout.ms=6000
broker.session.timeout.ms=$fence
# The ratio is that of the defaults.
broker.heartbeat.interval.ms=$((fence * 2 / 9))
listeners=$listeners,CONTROLLER://127.0.0.1:$((port + 10 + n))
advertised.listeners=$listeners
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,EXPIRING:SASL_PLAINTEXT
log.dirs=$dir/$n.data
auto.create.topics.enable=false
${policy:+create.topic.policy.class.name=$(basename "$policy" .java)}

default.replication.factor=$nodes
min.insync.replicas=$((nodes / 2 + 1))
offsets.topic.replication.factor=$nodes
offsets.topic.num.partitions=3
transaction.state.log.replication.factor=$nodes
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1

group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=8388608
log.retention.check.interval.ms=1000
log.initial.task.delay.ms=1000
log.index.size.max.bytes=1048576
leader.imbalance.check.interval.seconds=10

ssl.keystore.type=PKCS12
ssl.keystore.location=$dir/broker.p12
ssl.keystore.password=$password
sasl.enabled.mechanisms=SCRAM-SHA-512,OAUTHBEARER
listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.expiring.sasl.enabled.mechanisms=OAUTHBEARER,PLAIN
listener.name.expiring.connections.max.reauth.ms=10000
listener.name.expiring.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;
listener.name.expiring.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_admin="$password";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:admin
EOF
		rm -rf "$dir/$n.data"
		"${jvm[@]}" kafka.tools.StorageTool format --cluster-id "$id" --config "$dir/$n.properties" \
			--add-scram "SCRAM-SHA-512=[name=otstream,password=$password]" >"$dir/$n.log" &
		formatters+=($!)
	done
	for n in "${formatters[@]}"; do wait "$n"; done
	echo "$port $nodes" >"$dir/shape"
}

# running succeeds if the node's recorded process is still that node.
running() {
	[[ -f $dir/$1.pid && $(ps -ww -o args= -p "$(<"$dir/$1.pid")") == *"$dir/$1.properties" ]]
}

start() {
	local n launched=() deadline=$((SECONDS + 300))
	for n in "${chosen[@]}"; do
		running "$n" && continue
		[[ -f $dir/$n.log ]] && cat "$dir/$n.log" >>"$dir/$n.earlier.log"
		: >"$dir/$n.log"
		nohup "${jvm[@]}" kafka.Kafka "$dir/$n.properties" >>"$dir/$n.log" 2>&1 </dev/null &
		echo $! >"$dir/$n.pid"
		launched+=("$n")
	done
	for n in "${chosen[@]}"; do
		until grep -q 'Kafka Server started' "$dir/$n.log"; do
			sleep 0.25
			if ! running "$n" || ((SECONDS > deadline)); then
				tail -n 20 "$dir/$n.log" >&2
				chosen=("${launched[@]}")
				signal KILL
				fail "node $n did not start: see $dir/$n.log"
			fi
		done
	done
	local plain='' secure='' expiring=''
	for ((n = 0; n < nodes; n++)); do
		plain+=,127.0.0.1:$((port + n)) secure+=,127.0.0.1:$((port + 20 + n)) expiring+=,127.0.0.1:$((port + 25 + n))
	done
	echo "export OTSTREAM_TEST_BROKERS=${plain#,}"
	echo "export OTSTREAM_TEST_SECURE_BROKERS=${secure#,}"
	echo "export OTSTREAM_TEST_EXPIRING_BROKERS=${expiring#,}"
	printf 'export OTSTREAM_TEST_CLUSTER_DIR=%q\n' "$dir"
}

# signal ends the chosen nodes. The last of three cannot hand over its
# partitions and would wait for minutes, so stragglers are killed.
signal() {
	local n deadline=$((SECONDS + 15))
	for n in "${chosen[@]}"; do
		if running "$n"; then kill "-$1" "$(<"$dir/$n.pid")" || true; fi
	done
	for n in "${chosen[@]}"; do
		while running "$n"; do
			if ((SECONDS > deadline)); then kill -KILL "$(<"$dir/$n.pid")" || true; fi
			sleep 0.1
		done
	done
}

command=${1:-}
[[ $command =~ ^(start|stop|kill|restart|fetch)$ ]] || usage
shift
while (($#)); do
	(($# >= 2)) || usage
	case $1=$2 in
	--dir=?*) dir=$2 ;;
	--port=*) [[ $2 =~ ^[1-9][0-9]{3,4}$ ]] && port=$2 || usage ;;
	--policy=*.java) policy=$2 ;;
	--nodes=[13]) nodes=$2 ;;
	--node=[012]) only=$2 ;;
	--fence=*) [[ $2 =~ ^[1-9][0-9]{3,4}$ ]] && fence=$2 || usage ;;
	*) usage ;;
	esac
	shift 2
done

case $command in
fetch) fetch; exit ;;
start | restart) fetch; mkdir -p "$dir" ;;
*) [[ -f $dir/shape ]] || exit 0 ;;
esac
dir=$(cd "$dir" && pwd -P)
jvm+=(-cp "$libs/*:$dir/classes")
if [[ ! -f $dir/shape ]]; then
	[[ -z $(ls -A "$dir") || -f $dir/password ]] || fail "$dir holds other files: choose an empty folder"
	port=${port:-19092} nodes=${nodes:-1}
	create >&2
fi
read -r its_port its_nodes <"$dir/shape"
[[ ${port:=$its_port} == "$its_port" && ${nodes:=$its_nodes} == "$its_nodes" ]] ||
	fail "$dir holds a cluster of $its_nodes on port $its_port: remove it, or choose another --dir"
((${only:-0} < nodes)) || fail "the cluster has no node $only"
read -ra chosen <<<"${only:-$(seq -s ' ' 0 $((nodes - 1)))}"

case $command in
start) start ;;
stop) signal TERM ;;
kill) signal KILL ;;
restart) signal TERM; start ;;
esac
