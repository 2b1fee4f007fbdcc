package settings

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
)

// TLS secures the connections to the brokers. Any of its variables turns it on.
type TLS struct {
	Enabled    *bool  `env:"WEIR_TLS_ENABLED"`
	CA         string `env:"WEIR_TLS_CA"`
	CAFile     string `env:"WEIR_TLS_CA_FILE"`
	Cert       string `env:"WEIR_TLS_CERT"`
	CertFile   string `env:"WEIR_TLS_CERT_FILE"`
	Key        string `env:"WEIR_TLS_KEY"`
	KeyFile    string `env:"WEIR_TLS_KEY_FILE"`
	ServerName string `env:"WEIR_TLS_SERVER_NAME"`
	SkipVerify bool   `env:"WEIR_TLS_INSECURE_SKIP_VERIFY"`
}

// tlsConfig returns nil for plain connections. Its variables' names start with prefix.
func (t TLS) tlsConfig(prefix string, f *faults) *tls.Config {
	ca := secret{prefix + "CA", t.CA, t.CAFile}
	cert := secret{prefix + "CERT", t.Cert, t.CertFile}
	key := secret{prefix + "KEY", t.Key, t.KeyFile}
	implied := ca.isSet() || cert.isSet() || key.isSet() || t.ServerName != "" || t.SkipVerify
	if t.Enabled != nil && !*t.Enabled && implied {
		f.add("WEIR_TLS_ENABLED", "is false, though other WEIR_TLS_* variables are set")
	}
	if !implied && (t.Enabled == nil || !*t.Enabled) {
		return nil
	}

	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName, InsecureSkipVerify: t.SkipVerify}
	config.RootCAs = loadAuthorities(ca, f)
	if checkKeyPair(cert, key, f) {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return readKeyPair(cert, key)
		}
	}
	return config
}

// loadAuthorities returns nil if none are set.
func loadAuthorities(ca secret, f *faults) *x509.CertPool {
	pem := ca.load(f)
	if pem == "" {
		return nil
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(pem)) {
		f.add(ca.variable(), "holds no PEM certificate (%s takes the text, %[1]s_FILE a path)", ca.name)
	}
	return pool
}

// checkKeyPair notes the faults of a certificate and its key, and reports whether both are set.
func checkKeyPair(cert, key secret, f *faults) bool {
	switch {
	case cert.isSet() && key.isSet():
		if certPEM, keyPEM := cert.load(f), key.load(f); certPEM != "" && keyPEM != "" {
			if _, err := keyPair(certPEM, keyPEM); err != nil {
				f.add(cert.variable(), "cannot be used with %s: %v", key.variable(), err)
			}
		}
		return true
	case cert.isSet():
		f.add(cert.variable(), "needs its key, in %s or %[1]s_FILE", key.name)
	case key.isSet():
		f.add(key.variable(), "needs its certificate, in %s or %[1]s_FILE", cert.name)
	}
	return false
}

func readKeyPair(cert, key secret) (*tls.Certificate, error) {
	certPEM, certErr := cert.read()
	keyPEM, keyErr := key.read()
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := keyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be used with %s: %w", cert.variable(), key.variable(), err)
	}
	return &pair, nil
}

func keyPair(certPEM, keyPEM string) (tls.Certificate, error) {
	if strings.Contains(keyPEM, "BEGIN ENCRYPTED") || strings.Contains(keyPEM, "4,ENCRYPTED") {
		return tls.Certificate{}, errors.New(`the key has a passphrase; remove it with "openssl pkey"`)
	}
	return tls.X509KeyPair([]byte(certPEM), []byte(keyPEM))
}
