package settings

import (
	"bytes"
	"encoding/pem"
	"testing"

	"github.com/weir/weir/internal/testkit/certtest"
)

func TestAServersCertificateIsRenewed(t *testing.T) {
	oldCert, oldKey := certtest.SelfSigned(t)
	newCert, newKey := certtest.SelfSigned(t)
	certFile, keyFile := tempFile(t, oldCert), tempFile(t, oldKey)
	config := mustLoad(t, "WEIR_HTTP_TLS_CERT_FILE="+certFile, "WEIR_HTTP_TLS_KEY_FILE="+keyFile).HTTPTLS()
	expect := func(when, want string) {
		t.Helper()
		block, _ := pem.Decode([]byte(want))
		if got, err := config.GetCertificate(nil); err != nil || !bytes.Equal(got.Certificate[0], block.Bytes) {
			t.Errorf("%s: another certificate, or the error %v", when, err)
		}
	}
	expect("at first", oldCert)
	writeFile(t, certFile, newCert)
	expect("before its key has come", oldCert)
	writeFile(t, keyFile, newKey)
	expect("after the renewal", newCert)
}
