//go:build unix

package integration

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

const password = "correct-horse"

// A securedKafka denies what no ACL allows, except to clients that give no name: the test itself.
type securedKafka struct {
	plain, tls, mutualTLS, sasl string // addresses
	authority                   *certificate
}

func TestSecuredCluster(t *testing.T) {
	t.Parallel()
	if !onApacheKafka() {
		t.Skip("starts Apache Kafka, so it runs only when WEIR_TEST_BROKERS is set")
	}
	k := startSecuredKafka(t)
	user, stranger := issue(t, "weir", k.authority), issue(t, "weir", issue(t, "another authority", nil))
	passwordFile := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(passwordFile, []byte(password+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"sub":"weir","exp":%d}`, time.Now().Add(time.Hour).Unix()))
	token := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + claims + "."
	trusting := func(broker string, env ...string) []string {
		return append(env, "WEIR_BROKERS="+broker, "WEIR_TLS_CA_FILE="+k.authority.certFile)
	}

	for name, env := range map[string][]string{
		"TLS":           trusting(k.tls),
		"mutual TLS":    trusting(k.mutualTLS, "WEIR_TLS_CERT_FILE="+user.certFile, "WEIR_TLS_KEY="+user.keyPEM),
		"PLAIN":         k.login("PLAIN", password),
		"SCRAM-SHA-256": k.login("SCRAM-SHA-256", password),
		"SCRAM-SHA-512": append(k.login("SCRAM-SHA-512", ""), "WEIR_SASL_PASSWORD_FILE="+passwordFile),
		"OAUTHBEARER":   trusting(k.sasl, "WEIR_SASL_MECHANISM=OAUTHBEARER", "WEIR_SASL_OAUTH_TOKEN="+token),
	} {
		t.Run(name, func(t *testing.T) {
			s := k.shop(t)
			s.grant(documentedACLs(t))
			closeShop(s.instance("a", shop(minutes, totals)).with(env...))
		})
	}

	for name, c := range map[string]struct {
		env  []string
		says string
	}{
		"wrong password":        {k.login("SCRAM-SHA-256", "wrong-"+password), `password`},
		"unknown authority":     {[]string{"WEIR_BROKERS=" + k.tls, "WEIR_TLS_CA_FILE=" + stranger.certFile}, `certificate.*WEIR_TLS_`},
		"no client certificate": {trusting(k.mutualTLS), `client certificate`},
		"untrusted client certificate": {
			trusting(k.mutualTLS, "WEIR_TLS_CERT_FILE="+stranger.certFile, "WEIR_TLS_KEY="+stranger.keyPEM), `client certificate`},
	} {
		t.Run(name, func(t *testing.T) {
			p := k.shop(t).instance("a", shop(totals)).with(c.env...).command("run")
			p.expectExit(1, c.says)
			p.expectOneComplaint()
			if strings.Contains(p.log(), password) {
				t.Error("the log shows the password")
			}
		})
	}

	t.Run("the page", func(t *testing.T) { testThePageUnderACLs(t, k) })
	t.Run("ACLs", func(t *testing.T) { testACLs(t, k) })
}

// expectOneComplaint checks that nothing above the level of information comes before the last line.
func (p *process) expectOneComplaint() {
	p.Helper()
	lines := strings.Split(strings.TrimSpace(p.log()), "\n")
	isComplaint := func(line string) bool {
		return matches(`level=(warn|error)`, line) && !matches("rejected a record", line)
	}
	if slices.ContainsFunc(lines[:len(lines)-1], isComplaint) {
		p.Errorf("%s complains in more than one line", p.name)
	}
}

func startSecuredKafka(t *testing.T) *securedKafka {
	port := freePorts(t) // of which one node takes the first, fourth and seventh
	k := &securedKafka{loopback(port), loopback(port + 1), loopback(port + 2), loopback(port + 6), issue(t, "authority", nil)}
	broker := issue(t, "broker", k.authority)
	const security = "org.apache.kafka.common.security."
	const saslListener = "listener.name.sasl_ssl."
	startApacheKafka(t, port, "KAFKA_NODES=1", "KAFKA_PROPERTIES="+strings.Join([]string{
		fmt.Sprintf("listeners=PLAINTEXT://%s,SSL://%s,MUTUAL://%s,SASL_SSL://%s,CONTROLLER://127.0.0.1:{controller_port}", k.plain, k.tls, k.mutualTLS, k.sasl),
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,MUTUAL:SSL,SASL_SSL:SASL_SSL",
		"ssl.keystore.type=PEM",
		"ssl.keystore.location=" + broker.bothFile,
		"ssl.truststore.type=PEM",
		"ssl.truststore.location=" + k.authority.certFile,
		"listener.name.mutual.ssl.client.auth=required",
		"ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/",
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		saslListener + "plain.sasl.jaas.config=" + security + `plain.PlainLoginModule required user_weir="` + password + `";`,
		saslListener + "scram-sha-256.sasl.jaas.config=" + security + "scram.ScramLoginModule required;",
		saslListener + "scram-sha-512.sasl.jaas.config=" + security + "scram.ScramLoginModule required;",
		saslListener + "oauthbearer.sasl.jaas.config=" + security + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users=User:ANONYMOUS",
	}, "\n"))

	s := siteOn(t, []string{k.plain})
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		s.await(func(ctx context.Context) error {
			altered, err := s.admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: "weir", Mechanism: mechanism, Iterations: 4096, Password: password}})
			return errors.Join(err, altered.Error())
		})
	}
	return k
}

func (k *securedKafka) login(mechanism, password string) []string {
	return []string{"WEIR_BROKERS=" + k.sasl, "WEIR_TLS_CA_FILE=" + k.authority.certFile,
		"WEIR_SASL_MECHANISM=" + mechanism, "WEIR_SASL_USERNAME=weir", "WEIR_SASL_PASSWORD=" + password}
}

// shop returns a parallel test's site, with the sales that closeShop expects to have come before.
func (k *securedKafka) shop(t *testing.T) *site {
	t.Parallel()
	s := siteOn(t, []string{k.plain})
	s.createTopic("sales", 1)
	s.send("sales", 0, sale(1, "apple", 1), sale(2, "pear", 2))
	return s
}

type certificate struct {
	template                   *x509.Certificate
	key                        *ecdsa.PrivateKey
	keyPEM, certFile, bothFile string
}

// issue makes a certificate for 127.0.0.1, or without an issuer, an authority's.
func issue(t *testing.T, name string, issuer *certificate) *certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	c := &certificate{key: key, certFile: filepath.Join(dir, "cert.pem"), bothFile: filepath.Join(dir, "both.pem")}
	c.template = &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: issuer == nil, BasicConstraintsValid: true,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	if issuer == nil {
		issuer = c
	}
	certDER, certErr := x509.CreateCertificate(rand.Reader, c.template, issuer.template, key.Public(), issuer.key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	c.keyPEM = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	if err := errors.Join(certErr, keyErr,
		os.WriteFile(c.certFile, certPEM, 0o600), os.WriteFile(c.bothFile, append(certPEM, c.keyPEM...), 0o600)); err != nil {
		t.Fatal(err)
	}
	return c
}
