package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/connect/archive"
	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/internal/connect/send"
	"github.com/weir/weir/internal/connect/send/alertmanager"
	"github.com/weir/weir/internal/connect/send/postgres"
	"github.com/weir/weir/internal/connect/send/slack"
	"github.com/weir/weir/internal/connect/send/webhook"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/metrics"
)

// checkRelays refuses a job whose archives or targets could never be reached.
func (s *setup) checkRelays() error {
	faults := []error{s.checkArchives()}
	for _, out := range s.job.Outputs {
		for _, t := range out.Targets() {
			var fault error
			if t.URL == "" && t.Kind != plan.Prometheus {
				fault = errors.New("the URL is empty")
			} else if t.Kind == plan.Postgres {
				fault = postgres.Check(t.URL)
			}
			if fault != nil {
				faults = append(faults, fmt.Errorf("%s cannot be sent to %s: %w", out.Node, t.Name, fault))
			}
		}
	}
	if err := errors.Join(faults...); err != nil {
		return usageError{err}
	}
	return nil
}

// startRelays starts the archives and the senders. With a preview, senders show it what they would send, and send nothing.
func (s *setup) startRelays(options engine.Options, observer *metrics.Metrics, current func() *engine.Service,
	losses relay.LossPolicy, preview func(string),
) (*relay.Relays, error) {
	o := relay.Options{
		Conn: options.Conn, Prefix: s.Prefix, SessionTimeout: options.SessionTimeout, Losses: losses, Logger: s.log, Metrics: observer.Registerer(),
	}
	archives, err := archive.Routes(s.job.Name, s.reachableArchives(), archive.Options{Options: o, Memory: options.Memory, S3: s.Store()})
	if err != nil {
		return nil, err
	}
	sending := send.Options{
		Options: o, Preview: preview, Registry: s.registry, RejectRecord: engine.RejectRecord, Rejected: observer.Rejected,
		Backfilling: func(node string) bool { service := current(); return service == nil || service.Backfilling(node) },
		Openers: map[plan.TargetKind]send.Opener{
			plan.Webhook: webhook.Open, plan.Slack: slack.Open, plan.Alertmanager: alertmanager.Open,
			plan.Postgres: postgres.Open, plan.Prometheus: s.gauges.Open,
		},
	}
	return relay.Start(append(archives, send.Routes(s.job, sending)...), o), nil
}

// noteUnsent is for a command that has no topics for senders to read.
func noteUnsent(job *plan.Job) {
	if slices.ContainsFunc(job.Outputs, func(out *plan.Output) bool { return out.Sending != nil }) {
		notef(`Nothing is sent to the job's targets. "weir dev" shows what they would get.`)
	}
}
