# shellcheck shell=bash disable=SC2154 # tests/services sets the variables and describes these functions.
# Apache Kafka: one KRaft node that is both broker and controller.

kafka_pom=$root/tests/servers/kafka-pom.xml
kafka_jars=$cache/kafka-$(sha256sum <"$kafka_pom" | cut -c1-12)
# The JVM's cheapest compiler and collector: a test broker starts often and works little.
kafka_java=(java -Xms64m -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData
  -Djava.net.preferIPv4Stack=true -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$kafka_jars/*")

kafka_fetch() (
  flock 8
  [[ ! -d $kafka_jars ]] || return 0
  mvn --batch-mode --quiet --file "$kafka_pom" dependency:copy-dependencies \
    -DincludeScope=runtime -DoutputDirectory="$kafka_jars.part" -DmarkersDirectory="$data/markers"
  mv "$kafka_jars.part" "$kafka_jars"
) 8>"$kafka_jars.lock"

kafka_configure() {
  kafka_fetch
  local controller
  controller=$(free_port)
  cat >"$data/server.properties" <<EOF
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$controller
advertised.listeners=PLAINTEXT://127.0.0.1:$port
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:$controller
log.dirs=$data/logs
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
share.coordinator.state.topic.num.partitions=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
# Compaction and retention act within a second of being due.
log.cleaner.backoff.ms=500
log.cleaner.min.cleanable.ratio=0.01
log.cleaner.dedupe.buffer.size=33554432
log.initial.task.delay.ms=500
log.retention.check.interval.ms=1000
# A killed broker can register again only once its old session has run out.
broker.heartbeat.interval.ms=1000
broker.session.timeout.ms=6000
num.network.threads=2
num.io.threads=2
EOF
}

# shellcheck disable=SC2120 # kafka-secure.sh passes arguments.
kafka_format() {
  # A cluster ID is 16 bytes in URL-safe Base64.
  "${kafka_java[@]}" kafka.tools.StorageTool format --config "$data/server.properties" \
    --cluster-id="$(head -c 16 /dev/urandom | basenc --base64url | tr -d =)" "$@"
}

kafka_create() {
  kafka_configure
  kafka_format
}

kafka_serve() {
  exec "${kafka_java[@]}" -Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info \
    kafka.Kafka "$data/server.properties"
}

kafka_ready() { grep -q 'Kafka Server started' "$log"; }
kafka_signal() { echo TERM; }
kafka_address() { echo "127.0.0.1:$port"; }
