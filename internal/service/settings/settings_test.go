package settings

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caarlos0/env/v11"
)

func mustLoad(t *testing.T, variables ...string) *Settings {
	t.Helper()
	s, err := Load(env.ToMap(variables), Needs{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tempFile(t *testing.T, text string) string {
	t.Helper()
	return writeFile(t, filepath.Join(t.TempDir(), "secret"), text)
}

func TestDefaults(t *testing.T) {
	s := mustLoad(t, "WEIR_WORKERS=", "WEIR_COMMIT_INTERVAL=", "WEIR_TLS_ENABLED=")
	if s.CommitInterval != 150*time.Millisecond || s.SessionTimeout != 8*time.Second || s.Shards != 0 ||
		int(s.Workers) != runtime.GOMAXPROCS(0) || s.Memory < minMemory || s.kafkaTLS != nil || s.mechanism != nil {
		t.Errorf("defaults are %+v", s)
	}
}

func TestValues(t *testing.T) {
	s := mustLoad(t, "WEIR_MEMORY=256MiB", "WEIR_SHARDS=12", "WEIR_BROKERS=a:1, b ,[::1]:3,",
		"WEIR_HTTP_ADDR=:8080", "WEIR_PPROF=true", "WEIR_HTTP_TOKEN_FILE="+tempFile(t, "open sesame\r\n"))
	if s.Memory != 256<<20 || s.Shards != 12 || s.HTTPToken != "open sesame" || !slices.Equal(s.Brokers, []string{"a:1", "b", "[::1]:3"}) {
		t.Errorf("settings are %+v", s)
	}
}

func TestMemoryFollowsGoLimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(700 << 20))
	if got := mustLoad(t).Memory; got != 700<<20 {
		t.Errorf("memory is %d", got)
	}
}

func TestStateDirDefaultsToCache(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	s, err := Load(map[string]string{}, Needs{StateDir: true})
	if err != nil || !strings.HasPrefix(s.StateDir, os.Getenv("HOME")) {
		t.Errorf("state is in %q, error %v", s.StateDir, err)
	}
	t.Setenv("HOME", "")
	if _, err := Load(map[string]string{}, Needs{StateDir: true}); err == nil || !strings.Contains(err.Error(), "WEIR_STATE_DIR") {
		t.Errorf("without a home: %v", err)
	}
}

func TestFaults(t *testing.T) {
	const password = "hunter2"
	for variables, want := range map[string]string{
		"WEIR_WORKERS=0":                                `WEIR_WORKERS: "0" is not a whole number`,
		"WEIR_SHARDS=5000":                              "WEIR_SHARDS: \"5000\" is not a whole number from 1 to 4096",
		"WEIR_MEMORY=256":                               "WEIR_MEMORY: \"256\" is 256 B, and Weir needs at least 32 MiB",
		"WEIR_MEMORY=lots":                              "not a size",
		"WEIR_COMMIT_INTERVAL=150":                      `WEIR_COMMIT_INTERVAL: "150" is not a duration`,
		"WEIR_COMMIT_INTERVAL=-1s":                      "not between",
		"WEIR_SESSION_TIMEOUT=1h":                       "WEIR_SESSION_TIMEOUT: 1h0m0s is not between",
		"WEIR_PREFIX=a/b":                               "WEIR_PREFIX: \"a/b\" may hold only",
		"WEIR_BROKERS=SSL://a:1":                        "has a scheme",
		"WEIR_BROKERS=a:b":                              "not host:port",
		"WEIR_BROKERS=me:hunter2@a:1":                   "credentials go in WEIR_SASL_*",
		"WEIR_HTTP_ADDR=8080":                           "not an address",
		"WEIR_HTTP_ADDR=:8080 WEIR_PPROF=true":          "WEIR_PPROF: needs WEIR_HTTP_TOKEN",
		"WEIR_PPROF=maybe":                              `WEIR_PPROF: "maybe" is neither true nor false`,
		"WEIR_LOG_LEVEL=loud":                           "WEIR_LOG_LEVEL",
		"WEIR_LOG_FORMAT=xml":                           "WEIR_LOG_FORMAT",
		"WEIR_JOB=a WEIR_JOB_YAML=b":                    "keep one",
		"WEIR_TLS_ENABLED=sure":                         `WEIR_TLS_ENABLED: "sure" is neither`,
		"WEIR_TLS_ENABLED=false WEIR_TLS_SERVER_NAME=a": "is false, though",
		"WEIR_TLS_CA=ca.pem":                            "holds no PEM certificate",
		"WEIR_TLS_CA_FILE=absent.pem":                   "WEIR_TLS_CA_FILE: open absent.pem",
		"WEIR_TLS_KEY=hunter2":                          "needs its certificate",
		"WEIR_TLS_CERT=a WEIR_TLS_KEY=hunter2":          "cannot be used with WEIR_TLS_KEY",
		"WEIR_HTTP_TLS_KEY=hunter2":                     "WEIR_HTTP_TLS_KEY: needs its certificate",
		"WEIR_LISTEN_TLS_CLIENT_CA=a":                   "needs Weir's own certificate",
		"WEIR_LISTEN_ALLOW=10.0.0.0/8,office":           `WEIR_LISTEN_ALLOW: "office" is not an address or a network`,
		"WEIR_SASL_PASSWORD=hunter2":                    "WEIR_SASL_MECHANISM: must be set",
		"WEIR_SASL_MECHANISM=GSSAPI":                    "is not PLAIN, SCRAM-SHA-256",
		"WEIR_SASL_MECHANISM=OAUTHBEARER":               "WEIR_SASL_OAUTH_TOKEN: must be set",

		"WEIR_HTTP_TOKEN=hunter2 WEIR_HTTP_TOKEN_FILE=a":                                     "keep one",
		"WEIR_HTTP_TOKEN_FILE=" + tempFile(t, "\n"):                                          "is empty",
		"WEIR_HTTP_TOKEN_FILE=" + tempFile(t, strings.Repeat("x", maxSecretBytes+1)):         "larger than 4 MiB",
		"WEIR_SASL_MECHANISM=AWS_MSK_IAM WEIR_SASL_PASSWORD=hunter2":                         "takes AWS credentials",
		"WEIR_S3_ENDPOINT=http://127.0.0.1:1 WEIR_S3_SECRET_ACCESS_KEY=hunter2":              "WEIR_S3_ACCESS_KEY_ID: must be set",
		"WEIR_SASL_MECHANISM=plain WEIR_SASL_PASSWORD=hunter2":                               "WEIR_SASL_USERNAME: must be set for PLAIN",
		"WEIR_SASL_MECHANISM=OAUTHBEARER WEIR_SASL_OAUTH_TOKEN_URL=me:hunter2@nowhere":       "3 settings are wrong",
		"WEIR_SASL_MECHANISM=OAUTHBEARER WEIR_SASL_OAUTH_EXTENSIONS=a WEIR_SASL_USERNAME=me": "3 settings are wrong",
	} {
		_, err := Load(env.ToMap(strings.Fields(variables)), Needs{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), password) {
			t.Errorf("%s:\n got %v\nwant %s", variables, err, want)
		}
	}
}

func TestStrays(t *testing.T) {
	got := Strays(env.ToMap([]string{
		"WEIR_BROKER=a", "WEIR_SASL_USER=a", "WEIR_COLOUR=a",
		"WEIR_BROKERS=a", "WEIR_TEST_BROKERS=a", "WEIRD=a",
		"WEIR_SERVICE_HOST=a", "WEIR_PORT=tcp://a:80", "WEIR_HTTP_PORT_8080_TCP_ADDR=a",
	}))
	want := []Stray{{"WEIR_BROKER", "WEIR_BROKERS"}, {"WEIR_COLOUR", ""}, {"WEIR_SASL_USER", "WEIR_SASL_USERNAME"}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLogger(t *testing.T) {
	var out bytes.Buffer
	mustLoad(t).Logger(&out, slog.LevelWarn).Info("hidden")
	mustLoad(t, "WEIR_LOG_LEVEL=INFO", "WEIR_LOG_FORMAT=json").Logger(&out, slog.LevelWarn).Info("shown")
	if got := out.String(); strings.Contains(got, "hidden") || !strings.Contains(got, `"msg":"shown"`) {
		t.Errorf("logged %q", got)
	}
}

func TestManualListsExactlyTheVariables(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	var listed []string
	for _, firstCell := range regexp.MustCompile(`(?m)^\|[^|]*`).FindAllString(string(manual), -1) {
		listed = append(listed, regexp.MustCompile(`WEIR_\w+`).FindAllString(firstCell, -1)...)
	}
	if got, want := slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(Variables())); !slices.Equal(got, want) {
		t.Errorf("the manual's tables list\n%v\nand Weir reads\n%v", got, want)
	}
}
