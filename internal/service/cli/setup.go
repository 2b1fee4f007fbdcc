package cli

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"

	"github.com/caarlos0/env/v11"

	"github.com/weir/weir/internal/connect/ingest"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/settings"
	"github.com/weir/weir/topology"
)

// A setup is what every command starts from: a valid job and valid settings.
type setup struct {
	*settings.Settings
	job *plan.Job
	log *slog.Logger

	gateway *ingest.Gateway // once HTTP is served

	// In "weir dev":
	embeddedBroker string
	mistakes       func() string // of the job file as last saved
}

// A request says what a command needs of its setup.
type request struct {
	settings.Needs
	jobPath  string
	fallback string // the text of the job to run if none is named
	logLevel slog.Level
}

// A Build is what a Go program has put into its command.
type Build struct {
	topology.Extensions

	job     *plan.Job // a dataflow's, in place of a job file's
	library bool      // the process has other work too, so its memory limit is not ours to set
}

// load reports the faults of the settings and of the job together.
func (b *Build) load(r request) (*setup, error) {
	environment := env.ToMap(os.Environ())
	config, settingsErr := settings.Load(environment, r.Needs)
	s := &setup{Settings: config, log: config.Logger(os.Stderr, r.logLevel)}

	// A variable that the job reads is no stray, whatever its name.
	lookup := func(name string) (string, bool) {
		delete(environment, name)
		return os.LookupEnv(name)
	}
	var jobErr error
	switch path := cmp.Or(r.jobPath, config.Job); {
	case b.job != nil:
		s.job = b.job
	case path != "":
		s.job, jobErr = b.Load(path, lookup)
	case config.JobYAML != "":
		s.job, jobErr = b.Parse("WEIR_JOB_YAML", []byte(config.JobYAML), lookup)
	case r.fallback != "":
		s.job, jobErr = b.Parse("demo", []byte(r.fallback), lookup)
	default:
		jobErr = errors.New("no job: name its file, or set WEIR_JOB or WEIR_JOB_YAML")
	}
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
	if !b.library {
		debug.SetMemoryLimit(int64(config.Memory))
		if _, set := lookup("GOGC"); !set {
			debug.SetGCPercent(gcPercent)
		}
	}
	return s, nil
}

// gcPercent is half of Go's default. The heap has few pointers, so collecting twice as often costs little.
const gcPercent = 50

// logged writes a command's last error as a log entry, so that a service's output keeps one format.
func (s *setup) logged(message string, err error) error {
	s.log.Error(message, "error", err)
	return loggedError{err}
}

func (s *setup) tuning() engine.Tuning {
	return engine.Tuning{Workers: int(s.Workers), Memory: int64(s.Memory), Shards: int(s.Shards)}
}

func (s *setup) engineOptions() engine.Options {
	return engine.Options{
		Tuning: s.tuning(), Conn: s.Conn(s.log),
		Prefix: s.Prefix, StateDir: s.StateDir, InstanceID: s.InstanceID,
		CommitInterval: s.CommitInterval, SessionTimeout: s.SessionTimeout,
		Logger: s.log,
	}
}

// jobArgument is the JOB of the commands that can take it from the environment.
type jobArgument struct {
	Job string `arg:"" optional:"" help:"The job file. By default WEIR_JOB, or the text in WEIR_JOB_YAML."`
}
