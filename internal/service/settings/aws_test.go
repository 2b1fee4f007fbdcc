package settings

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// setAWS leaves the SDK only these variables: no file of this machine's, and no metadata service.
func setAWS(t *testing.T, variables ...string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	empty := tempFile(t, "")
	for _, variable := range append([]string{"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + empty, "AWS_SHARED_CREDENTIALS_FILE=" + empty}, variables...) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// startRoles plays a container's credentials endpoint, and the token service. Each answer has a new key.
func startRoles(t *testing.T, lifetime time.Duration) (url string) {
	var issued atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		format := `{"AccessKeyId":"container-%d","SecretAccessKey":"hunter2","Token":"session","Expiration":"%s"}`
		if r.FormValue("WebIdentityToken") == "the-pod" {
			format = `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>web-%d</AccessKeyId>
				<SecretAccessKey>hunter2</SecretAccessKey><SessionToken>session</SessionToken><Expiration>%s</Expiration>
				</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`
		}
		_, _ = fmt.Fprintf(w, format, issued.Add(1), time.Now().Add(lifetime).UTC().Format(time.RFC3339))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestWhereS3CredentialsComeFrom(t *testing.T) {
	ambient := []string{"AWS_ACCESS_KEY_ID=ambient", "AWS_SECRET_ACCESS_KEY=hunter2"}
	for _, c := range []struct {
		name      string
		aws, weir []string
		want      string // of the second request
	}{
		{"the environment", ambient, nil, "ambient hunter2  <nil>"},
		{"Weir's own key first", ambient, []string{"WEIR_S3_ACCESS_KEY_ID=own", "WEIR_S3_SECRET_ACCESS_KEY=key"}, "own key  <nil>"},
		{"a profile", []string{"AWS_PROFILE=p", "AWS_SHARED_CREDENTIALS_FILE=" + tempFile(t, "[p]\naws_access_key_id=saved\naws_secret_access_key=hunter2\n")},
			nil, "saved hunter2  <nil>"},
		{"a container's role, cached", []string{"AWS_CONTAINER_CREDENTIALS_FULL_URI=" + startRoles(t, time.Hour)}, nil, "container-1 hunter2 session"},
		{"renewed before it expires", []string{"AWS_CONTAINER_CREDENTIALS_FULL_URI=" + startRoles(t, time.Minute)}, nil, "container-2 hunter2 session"},
		{"a web identity", []string{"AWS_ENDPOINT_URL_STS=" + startRoles(t, time.Hour), "AWS_ROLE_ARN=arn:aws:iam::1:role/weir",
			"AWS_WEB_IDENTITY_TOKEN_FILE=" + tempFile(t, "the-pod")}, nil, "web-1 hunter2 session"},
		{"nowhere", nil, nil, "no AWS credentials"},
		{"a missing profile", []string{"AWS_PROFILE=absent"}, nil, "absent"},
		{"a process that prints nonsense", []string{"AWS_CONFIG_FILE=" + tempFile(t, "[default]\ncredential_process = echo hunter2\n")}, nil, "credential_process failed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			setAWS(t, c.aws...)
			store := mustLoad(t, append(c.weir, "WEIR_S3_ENDPOINT=http://127.0.0.1:1")...).Store()
			_, _, _, _ = store.Credentials(t.Context())
			keyID, secret, token, err := store.Credentials(t.Context())
			if got := fmt.Sprintln(keyID, secret, token, err); !strings.Contains(got, c.want) || strings.Contains(fmt.Sprint(err), "hunter2") {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestMSKSignIn(t *testing.T) {
	setAWS(t, "AWS_REGION=eu-west-1", "AWS_CONTAINER_CREDENTIALS_FULL_URI="+startRoles(t, time.Hour))
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	var mechanism, greeting atomic.Value
	broker.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		switch r := request.(type) {
		case *kmsg.SASLHandshakeRequest:
			mechanism.Store(r.Mechanism)
			return r.ResponseKind(), nil, true
		case *kmsg.SASLAuthenticateRequest:
			greeting.Store(r.SASLAuthBytes)
			return &kmsg.SASLAuthenticateResponse{Version: r.Version, SASLAuthBytes: []byte(`{"version":"2020_10_22"}`)}, nil, true
		}
		return nil, nil, false
	})
	variables := []string{"WEIR_BROKERS=" + broker.ListenAddrs()[0], "WEIR_SASL_MECHANISM=aws_msk_iam", "WEIR_LOG_LEVEL=debug"}
	if mustLoad(t, variables...).tlsConfig("WEIR_TLS_", new(faults)) == nil {
		t.Error("TLS is off by default")
	}
	log, err := ping(t, mustLoad(t, append(variables, "WEIR_TLS_ENABLED=false")...))
	if err != nil || strings.Contains(log, "hunter2") {
		t.Fatalf("error %v, log %s", err, log)
	}
	var signed map[string]string
	if err := json.Unmarshal(greeting.Load().([]byte), &signed); err != nil || mechanism.Load() != "AWS_MSK_IAM" ||
		!strings.HasPrefix(signed["x-amz-credential"], "container-1/") || !strings.HasSuffix(signed["x-amz-credential"], "/eu-west-1/kafka-cluster/aws4_request") ||
		signed["x-amz-security-token"] != "session" || len(signed["x-amz-signature"]) != 64 {
		t.Errorf("signed in by %s with %v, error %v", mechanism.Load(), signed, err)
	}
}
