// Package settings reads the WEIR_* environment variables and validates them together.
package settings

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/plugin/kslog"

	"github.com/weir/weir/internal/connect/archive"
	"github.com/weir/weir/internal/connect/awsauth"
	"github.com/weir/weir/internal/format/registry"
)

// Settings say where and how a job runs. An empty variable counts as unset.
type Settings struct {
	Job     string `env:"WEIR_JOB"`
	JobYAML string `env:"WEIR_JOB_YAML"`

	Brokers    []string `env:"WEIR_BROKERS"`
	Prefix     string   `env:"WEIR_PREFIX"`
	StateDir   string   `env:"WEIR_STATE_DIR"`
	InstanceID string   `env:"WEIR_INSTANCE_ID"`

	Workers        count         `env:"WEIR_WORKERS"`
	Memory         size          `env:"WEIR_MEMORY"`
	Shards         count         `env:"WEIR_SHARDS"` // 0 leaves the choice to the engine
	CommitInterval time.Duration `env:"WEIR_COMMIT_INTERVAL" envDefault:"150ms"`
	SessionTimeout time.Duration `env:"WEIR_SESSION_TIMEOUT" envDefault:"8s"`

	Standbys        int           `env:"WEIR_STANDBYS" envDefault:"0"`
	HandOverTimeout time.Duration `env:"WEIR_HANDOVER_TIMEOUT" envDefault:"20s"`

	HTTPAddr      string `env:"WEIR_HTTP_ADDR"` // empty means DefaultHTTPAddr
	HTTPAdvertise string `env:"WEIR_HTTP_ADVERTISE"`
	HTTPToken     string `env:"WEIR_HTTP_TOKEN"`
	HTTPTokenFile string `env:"WEIR_HTTP_TOKEN_FILE"` // Load reads it into HTTPToken
	Pprof         bool   `env:"WEIR_PPROF"`

	LogLevel  string `env:"WEIR_LOG_LEVEL"`
	LogFormat string `env:"WEIR_LOG_FORMAT" envDefault:"text"`

	TLS
	SASL
	SchemaRegistry
	S3
	ServerTLS
	Listen

	kafkaTLS  *tls.Config
	mechanism sasl.Mechanism
	aws       *awsauth.Chain // Load never calls it, so that only programs that reach Kafka or S3 link the AWS SDK
	registry  registry.Options
	s3        archive.S3Options

	httpTLS, listenTLS *tls.Config
}

// DefaultHTTPAddr is served when WEIR_HTTP_ADDR is unset.
const DefaultHTTPAddr = "127.0.0.1:8080"

// Needs are the settings that a command cannot do without.
type Needs struct{ Brokers, StateDir bool }

// Load reads the settings. Its error lists every fault; the settings that were sound are returned even then.
func Load(environment map[string]string, needs Needs) (*Settings, error) {
	s := Settings{aws: new(awsauth.Chain)}
	var f faults
	err := env.ParseWithOptions(&s, env.Options{Environment: environment, FuncMap: parsers()})
	if all, ok := errors.AsType[env.AggregateError](err); ok {
		for _, err := range all.Errors {
			bad, ok := errors.AsType[env.ParseError](err)
			if !ok {
				return &s, err
			}
			field, _ := reflect.TypeFor[Settings]().FieldByName(bad.Name)
			f.add(field.Tag.Get("env"), "%v", bad.Err)
		}
	}
	s.fillDefaults(needs, &f)
	s.validate(needs, &f)
	s.kafkaTLS, s.mechanism = s.tlsConfig("WEIR_TLS_", &f), s.saslMechanism(&f)
	s.registry, s.s3 = s.registryOptions(&f), s.s3Options(&f)
	s.httpTLS, s.listenTLS = s.httpTLSConfig(&f), s.listenTLSConfig(&f)
	return &s, f.err()
}

func (s *Settings) fillDefaults(needs Needs, f *faults) {
	if s.Workers == 0 {
		s.Workers = count(runtime.GOMAXPROCS(0)) // follows the container's CPU limit
	}
	if s.Enabled == nil && strings.EqualFold(s.Mechanism, mskIAM) {
		s.Enabled = new(true) // MSK offers IAM only over TLS
	}
	if s.Memory == 0 {
		s.Memory = defaultMemory()
	}
	if s.StateDir == "" && needs.StateDir {
		cache, err := os.UserCacheDir()
		if err != nil {
			f.add("WEIR_STATE_DIR", "must be set, as there is no cache folder to default to (%v)", err)
		}
		s.StateDir = filepath.Join(cache, "weir")
	}
}

// Logger returns a logger in the chosen format, at the chosen level or else at the given one.
func (s *Settings) Logger(w io.Writer, level slog.Level) *slog.Logger {
	if chosen, ok := logLevel(s.LogLevel); ok {
		level = chosen
	}
	options := &slog.HandlerOptions{Level: level}
	if strings.EqualFold(s.LogFormat, "json") {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// Conn returns the options that reach the cluster: brokers, TLS, SASL and the client's log.
func (s *Settings) Conn(log *slog.Logger) []kgo.Opt {
	conn := s.PlainConn(log, s.Brokers...)
	if s.kafkaTLS != nil {
		conn = append(conn, kgo.DialTLSConfig(s.kafkaTLS))
	}
	if s.mechanism != nil {
		conn = append(conn, kgo.SASL(s.mechanism))
	} else if strings.EqualFold(s.Mechanism, mskIAM) {
		conn = append(conn, kgo.SASL(s.aws.MSK()))
	}
	return conn
}

// PlainConn returns the options that reach the given brokers without TLS or SASL.
func (s *Settings) PlainConn(log *slog.Logger, brokers ...string) []kgo.Opt {
	conn := []kgo.Opt{kgo.SeedBrokers(brokers...), kgo.ClientID("weir")}
	// Weir words failures itself, so the client's account of them is for debugging only.
	if level, _ := logLevel(s.LogLevel); level == slog.LevelDebug {
		conn = append(conn, kgo.WithLogger(kslog.New(log.With("component", "franz-go"))))
	}
	return conn
}

// faults collects what is wrong, at most one fault a variable.
type faults struct{ lines []string }

func (f *faults) add(variable, format string, args ...any) {
	for _, line := range f.lines {
		if strings.HasPrefix(line, variable+":") {
			return
		}
	}
	f.lines = append(f.lines, variable+": "+fmt.Sprintf(format, args...))
}

func (f *faults) err() error {
	switch len(f.lines) {
	case 0:
		return nil
	case 1:
		return errors.New(f.lines[0])
	}
	return fmt.Errorf("%d settings are wrong:\n  %s", len(f.lines), strings.Join(f.lines, "\n  "))
}
