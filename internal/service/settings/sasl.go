package settings

import (
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// SASL says who Weir is to the brokers.
type SASL struct {
	Mechanism    string `env:"WEIR_SASL_MECHANISM"`
	Username     string `env:"WEIR_SASL_USERNAME"`
	UsernameFile string `env:"WEIR_SASL_USERNAME_FILE"`
	Password     string `env:"WEIR_SASL_PASSWORD"`
	PasswordFile string `env:"WEIR_SASL_PASSWORD_FILE"`
	OAuth
}

const (
	mskIAM     = "AWS_MSK_IAM"
	mechanisms = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or " + mskIAM
)

// saslMechanism returns nil where Weir does not authenticate, and for AWS_MSK_IAM, which Conn adds.
func (s SASL) saslMechanism(f *faults) sasl.Mechanism {
	login := login{
		user:     secret{"WEIR_SASL_USERNAME", s.Username, s.UsernameFile},
		password: secret{"WEIR_SASL_PASSWORD", s.Password, s.PasswordFile},
	}
	hasLogin, hasOAuth := login.user.isSet() || login.password.isSet(), s.OAuth != OAuth{}

	var mechanism sasl.Mechanism
	switch strings.ToUpper(s.Mechanism) {
	case "":
		if hasLogin || hasOAuth {
			f.add("WEIR_SASL_MECHANISM", "must be set, since other WEIR_SASL_* variables are: %s", mechanisms)
		}
		return nil
	case "OAUTHBEARER":
		if hasLogin {
			f.add("WEIR_SASL_MECHANISM", "is OAUTHBEARER, which takes no user name or password")
		}
		return s.bearer(f)
	case mskIAM:
		if hasLogin || hasOAuth {
			f.add("WEIR_SASL_MECHANISM", "is %s, which takes AWS credentials and no other WEIR_SASL_* variable", mskIAM)
		}
		return nil
	case "PLAIN":
		mechanism = plain.Plain(login.plain)
	case "SCRAM-SHA-256":
		mechanism = scram.Sha256(login.scram)
	case "SCRAM-SHA-512":
		mechanism = scram.Sha512(login.scram)
	default:
		f.add("WEIR_SASL_MECHANISM", "%q is not %s", s.Mechanism, mechanisms)
		return nil
	}
	if hasOAuth {
		f.add("WEIR_SASL_MECHANISM", "is %s, which takes no WEIR_SASL_OAUTH_* variables", mechanism.Name())
	}
	for _, part := range []secret{login.user, login.password} {
		if !part.isSet() {
			f.add(part.name, "must be set for %s (or %s_FILE)", mechanism.Name(), part.name)
		}
		part.load(f)
	}
	return mechanism
}

type login struct{ user, password secret }

func (l login) plain(context.Context) (plain.Auth, error) {
	user, userErr := l.user.read()
	password, passwordErr := l.password.read()
	return plain.Auth{User: user, Pass: password}, errors.Join(userErr, passwordErr)
}

func (l login) scram(ctx context.Context) (scram.Auth, error) {
	auth, err := l.plain(ctx)
	return scram.Auth{User: auth.User, Pass: auth.Pass}, err
}
