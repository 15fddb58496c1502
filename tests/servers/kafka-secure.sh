# shellcheck shell=bash disable=SC2154 # tests/services sets the variables and describes these functions.
# A second Kafka node, with TLS, logins and ACLs. Its address is a folder, which holds:
#   sasl, tls, plaintext  host:port of the listeners for SASL over TLS, client certificates, and no login
#   ca.pem, other-ca.pem  the authority of the broker's certificate (for 127.0.0.1 only), and an unrelated one
#   client.pem, .key      a client certificate
# `admin` (SCRAM, PLAIN, unsigned JWTs, the certificate) may do anything, `agent` (SCRAM) what ACLs allow.
# So may `guest`, whom no test lets write: Kafka treats a user who may write no topic at all differently.
# A password is the user's name and "-Zx81-quartz".

kafka-secure_certificate() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 365 \
    -keyout "$1.key" -out "$1.pem" -subj "/CN=$2" "${@:3}"
}

kafka-secure_create() {
  local signed=(-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE)
  kafka-secure_certificate ca authority
  kafka-secure_certificate other-ca other-authority
  kafka-secure_certificate broker broker "${signed[@]}" -addext subjectAltName=IP:127.0.0.1
  kafka-secure_certificate client admin "${signed[@]}"
  cat broker.key broker.pem >keystore.pem

  echo "127.0.0.1:$port" >plaintext
  echo "127.0.0.1:$(free_port)" >sasl
  echo "127.0.0.1:$(free_port)" >tls
  kafka_configure
  sed -i -E "/^(advertised\.)?listeners=/s|\$|,SASL_SSL://$(<sasl),SSL://$(<tls)|" server.properties
  local modules=org.apache.kafka.common.security listener=listener.name.sasl_ssl
  cat >>server.properties <<EOF
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL
ssl.keystore.type=PEM
ssl.keystore.location=$data/keystore.pem
ssl.truststore.type=PEM
ssl.truststore.location=$data/ca.pem
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
$listener.plain.sasl.jaas.config=$modules.plain.PlainLoginModule required user_admin="admin-Zx81-quartz";
$listener.scram-sha-256.sasl.jaas.config=$modules.scram.ScramLoginModule required;
$listener.scram-sha-512.sasl.jaas.config=$modules.scram.ScramLoginModule required;
$listener.oauthbearer.sasl.jaas.config=$modules.oauthbearer.OAuthBearerLoginModule required;
# With this, a session also ends with its token.
$listener.oauthbearer.connections.max.reauth.ms=60000
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:admin;User:CN=admin;User:ANONYMOUS
EOF
  kafka_format --add-scram 'SCRAM-SHA-256=[name=admin,password=admin-Zx81-quartz]' \
    --add-scram 'SCRAM-SHA-512=[name=admin,password=admin-Zx81-quartz]' \
    --add-scram 'SCRAM-SHA-512=[name=agent,password=agent-Zx81-quartz]' \
    --add-scram 'SCRAM-SHA-512=[name=guest,password=guest-Zx81-quartz]'
}

kafka-secure_serve() { kafka_serve; }
kafka-secure_ready() { kafka_ready; }
kafka-secure_signal() { kafka_signal; }
kafka-secure_address() { echo "$data"; }
