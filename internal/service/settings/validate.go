package settings

import (
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxNameLength leaves room for a job's and a node's name within Kafka's 249 characters.
const maxNameLength = 128

const maxStandbys = 16

var kafkaName = regexp.MustCompile(`^[a-zA-Z0-9._-]*$`)

func (s *Settings) validate(needs Needs, f *faults) {
	if s.Job != "" && s.JobYAML != "" {
		f.add("WEIR_JOB_YAML", "is set as well as WEIR_JOB; keep one")
	}
	s.validateBrokers(needs, f)
	validateName(f, "WEIR_PREFIX", s.Prefix)
	validateName(f, "WEIR_INSTANCE_ID", s.InstanceID)
	if s.CommitInterval < time.Millisecond || s.CommitInterval > time.Minute {
		f.add("WEIR_COMMIT_INTERVAL", "%v is not between 1ms and 1m", s.CommitInterval)
	}
	if s.SessionTimeout < time.Second || s.SessionTimeout > 30*time.Minute {
		f.add("WEIR_SESSION_TIMEOUT", "%v is not between 1s and 30m", s.SessionTimeout)
	}
	if s.Standbys < 0 || s.Standbys > maxStandbys {
		f.add("WEIR_STANDBYS", "%d is not between 0 and %d", s.Standbys, maxStandbys)
	}
	if s.HandOverTimeout < 0 || s.HandOverTimeout > time.Hour {
		f.add("WEIR_HANDOVER_TIMEOUT", "%v is not between 0s and 1h", s.HandOverTimeout)
	}
	s.validateHTTP(f)
	if _, ok := logLevel(s.LogLevel); !ok && s.LogLevel != "" {
		f.add("WEIR_LOG_LEVEL", "%q is not debug, info, warn or error", s.LogLevel)
	}
	if format := strings.ToLower(s.LogFormat); format != "text" && format != "json" {
		f.add("WEIR_LOG_FORMAT", "%q is neither text nor json", s.LogFormat)
	}
}

func validateName(f *faults, variable, name string) {
	if !kafkaName.MatchString(name) {
		f.add(variable, "%q may hold only letters, digits, '.', '_' and '-'", name)
	}
	if len(name) > maxNameLength {
		f.add(variable, "is longer than %d characters", maxNameLength)
	}
}

func (s *Settings) validateBrokers(needs Needs, f *faults) {
	for i, broker := range s.Brokers {
		s.Brokers[i] = strings.TrimSpace(broker)
	}
	s.Brokers = slices.DeleteFunc(s.Brokers, func(broker string) bool { return broker == "" })
	if len(s.Brokers) == 0 && needs.Brokers {
		f.add("WEIR_BROKERS", `must be set, such as kafka-1:9092,kafka-2:9092 ("weir dev" and "weir local" need no cluster)`)
	}
	for _, broker := range s.Brokers {
		switch {
		case strings.Contains(broker, "@"): // not quoted, since it may hold a password
			f.add("WEIR_BROKERS", "takes host:port; credentials go in WEIR_SASL_*")
		case strings.Contains(broker, "://"):
			f.add("WEIR_BROKERS", "%q has a scheme; write host:port, and set WEIR_TLS_* or WEIR_SASL_* for security", broker)
		case !strings.ContainsAny(broker, ": "): // the port is 9092
		default:
			if host, port, ok := splitAddr(broker); !ok || host == "" || port == 0 {
				f.add("WEIR_BROKERS", "%q is not host:port (separate brokers with commas)", broker)
			}
		}
	}
}

func (s *Settings) validateHTTP(f *faults) {
	token := secret{"WEIR_HTTP_TOKEN", s.HTTPToken, s.HTTPTokenFile}
	s.HTTPToken = token.load(f)
	if host, port, ok := splitAddr(s.HTTPAdvertise); s.HTTPAdvertise != "" && (!ok || host == "" || port == 0) {
		f.add("WEIR_HTTP_ADVERTISE", "%q is not a host and a port, such as 10.0.0.7:8080", s.HTTPAdvertise)
	}
	if s.HTTPAddr == "" {
		return
	}
	host, _, ok := splitAddr(s.HTTPAddr)
	if !ok {
		f.add("WEIR_HTTP_ADDR", "%q is not an address such as %s or :8080", s.HTTPAddr, DefaultHTTPAddr)
	} else if s.Pprof && !token.isSet() && !isLoopback(host) {
		f.add("WEIR_PPROF", "needs WEIR_HTTP_TOKEN, since %s can be reached from other machines", s.HTTPAddr)
	}
}

func splitAddr(addr string) (host string, port uint64, ok bool) {
	host, portText, err := net.SplitHostPort(addr)
	if err != nil || strings.Contains(host, " ") {
		return "", 0, false
	}
	port, err = strconv.ParseUint(portText, 10, 16)
	return host, port, err == nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}
