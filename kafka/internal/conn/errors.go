package conn

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A Fatal is an error that retrying cannot mend.
type Fatal struct {
	Problem string
	Err     error  // may be nil
	Remedy  string // may be empty
}

// Error gives problem, cause and remedy on one line.
func (f *Fatal) Error() string {
	line := f.Problem
	if code, ok := errors.AsType[*kerr.Error](f.Err); ok {
		line += ": " + code.Message // the stock descriptions add nothing
	} else if f.Err != nil {
		line += ": " + f.Err.Error()
	}
	if f.Remedy != "" {
		line += "; " + f.Remedy
	}
	return line
}

// Unwrap returns the cause.
func (f *Fatal) Unwrap() error { return f.Err }

// AsFatal returns a *Fatal if err is a refusal of credentials or of access, and otherwise nil.
func AsFatal(doing string, err error) error {
	if known, ok := errors.AsType[*Fatal](err); ok {
		return known
	}
	if remedy := remedyFor(err); remedy != "" {
		return &Fatal{Problem: doing, Err: err, Remedy: remedy}
	}
	return nil
}

// Wrap says what was being done when err happened, as a *Fatal if it is one.
func Wrap(doing string, err error) error {
	if err == nil {
		return nil
	}
	if refused := AsFatal(doing, err); refused != nil {
		return refused
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// Permanent marks an error after which the same request should not be sent again, though a fresh start may help.
func Permanent(err error) error { return permanent{err} }

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Retriable reports whether the same request may succeed later.
func Retriable(err error) bool {
	if _, ok := errors.AsType[permanent](err); ok {
		return false
	}
	if AsFatal("", err) != nil || errors.Is(err, kgo.ErrClientClosed) {
		return false
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return code.Retriable || code == kerr.ConcurrentTransactions
	}
	return true // no broker answered
}

func remedyFor(err error) string {
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return remedyForCode(code)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "give the authority that signed the broker's certificate in the WEIR_TLS_* settings, and use a broker name that it lists"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "this port does not speak TLS: check WEIR_BROKERS and the WEIR_TLS_* settings"
	}
	// crypto/tls reports a peer's alert in this shape only.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return "the broker refused the TLS handshake: check the client certificate in the WEIR_TLS_* settings"
	}
	return ""
}

func remedyForCode(code *kerr.Error) string {
	switch code {
	case kerr.SaslAuthenticationFailed:
		return "check the user name and the password or token in the WEIR_SASL_* settings"
	case kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState:
		return "this port does not offer that SASL mechanism: check WEIR_BROKERS and the WEIR_SASL_* settings"
	case kerr.TopicAuthorizationFailed:
		return "grant Weir's user the ACLs for this topic"
	case kerr.GroupAuthorizationFailed:
		return "grant Weir's user Read on the job's consumer group, and Delete to reset the job"
	case kerr.TransactionalIDAuthorizationFailed:
		return "grant Weir's user Write and Describe on the transactional IDs that start with the group's name and a slash"
	case kerr.ClusterAuthorizationFailed:
		return "grant Weir's user this operation on the cluster"
	}
	return ""
}
