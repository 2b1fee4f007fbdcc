package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caarlos0/env/v11"

	"github.com/weir/weir/internal/connect/ingest"
	"github.com/weir/weir/internal/connect/send/gauges"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/format/registry"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/page"
	"github.com/weir/weir/internal/service/query"
	"github.com/weir/weir/internal/service/settings"
	"github.com/weir/weir/topology"
)

// A setup is what every command starts from: a valid job and valid settings.
type setup struct {
	*settings.Settings
	job *plan.Job
	log *slog.Logger

	registry *registry.Client // once the command needs it
	gateway  *ingest.Gateway  // once HTTP is served
	gauges   *gauges.Exporter // likewise
	queries  *query.Server    // likewise
	service  func() *engine.Service

	// In "weir dev":
	embeddedBroker string
	mistakes       func() string // of the job file as last saved
	trySQL         func(ctx context.Context, sql, name string) page.Trial
}

// A request says what a command needs of its setup.
type request struct {
	settings.Needs
	jobPath  string
	files    []string // that follow it on the command line
	library  bool     // the process has other work too, so its memory limit is not ours to set
	fallback string   // the text of the job to run if none is named
	logLevel slog.Level
}

// A Build is what a Go program has put into its command.
type Build struct{ topology.Extensions }

// load sets a command up for its job file.
func (b *Build) load(r request) (*setup, error) {
	isYAML := func(path string) bool { return slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(path)) }
	if i := slices.IndexFunc(r.files, isYAML); i >= 0 && !isYAML(r.jobPath) {
		return nil, usagef("the job comes before its files: put %s first", r.files[i])
	}
	return newSetup(r, func(config *settings.Settings, lookup func(string) (string, bool)) (*plan.Job, error) {
		switch path := cmp.Or(r.jobPath, config.Job); {
		case path != "":
			return b.Load(path, lookup)
		case config.JobYAML != "":
			return b.Parse("WEIR_JOB_YAML", []byte(config.JobYAML), lookup)
		case r.fallback != "":
			return b.Parse("demo", []byte(r.fallback), lookup)
		}
		return nil, errors.New("no job: name its file, or set WEIR_JOB or WEIR_JOB_YAML")
	})
}

// newSetup reports the faults of the settings and of the job together.
func newSetup(r request, loadJob func(*settings.Settings, func(string) (string, bool)) (*plan.Job, error)) (*setup, error) {
	environment := env.ToMap(os.Environ())
	config, settingsErr := settings.Load(environment, r.Needs)
	s := &setup{Settings: config, log: config.Logger(os.Stderr, r.logLevel)}

	// A variable that the job reads is no stray, whatever its name.
	lookup := func(name string) (string, bool) {
		delete(environment, name)
		return os.LookupEnv(name)
	}
	var jobErr error
	s.job, jobErr = loadJob(config, lookup)
	for _, stray := range settings.Strays(environment) {
		if stray.Meant == "" {
			s.log.Warn("unknown setting is ignored", "variable", stray.Name)
		} else {
			s.log.Warn("unknown setting is ignored; did you mean "+stray.Meant+"?", "variable", stray.Name)
		}
	}
	if err := errors.Join(settingsErr, jobErr); err != nil {
		if strings.EqualFold(config.LogFormat, "json") {
			return nil, s.logged("cannot start", usageError{err})
		}
		return nil, usageError{err}
	}
	if !r.library {
		_, hasGOGC := lookup("GOGC")
		tuneCollector(int64(config.Memory), hasGOGC)
	}
	return s, nil
}

// logged writes a command's last error as a log entry, so that a service's output keeps one format.
func (s *setup) logged(message string, err error) error {
	s.log.Error(message, "error", err)
	return loggedError{err}
}

func (s *setup) tuning() engine.Tuning {
	return engine.Tuning{Workers: int(s.Workers), Memory: int64(s.Memory), Shards: int(s.Shards), Registry: s.registry}
}

func (s *setup) engineOptions() engine.Options {
	return engine.Options{
		Tuning: s.tuning(), Conn: s.Conn(s.log),
		Prefix: s.Prefix, StateDir: s.StateDir, InstanceID: s.InstanceID,
		CommitInterval: s.CommitInterval, SessionTimeout: s.SessionTimeout,
		Standbys: s.Standbys, HandOverTimeout: s.HandOverTimeout,
		Logger: s.log,
	}
}

// jobArgument is the JOB of the commands that can take it from the environment.
type jobArgument struct {
	Job string `arg:"" optional:"" help:"The job file. By default WEIR_JOB, or the text in WEIR_JOB_YAML."`
}
