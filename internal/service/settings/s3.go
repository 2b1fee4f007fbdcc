package settings

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/weir/weir/internal/connect/archive"
)

const s3Prefix = "WEIR_S3_"

// S3 says where archives in buckets go. Without a key of its own, it takes the AWS SDK's credentials.
type S3 struct {
	S3Endpoint   string `env:"WEIR_S3_ENDPOINT"`
	S3Region     string `env:"WEIR_S3_REGION"`
	S3KeyID      string `env:"WEIR_S3_ACCESS_KEY_ID"`
	S3KeyIDFile  string `env:"WEIR_S3_ACCESS_KEY_ID_FILE"`
	S3Secret     string `env:"WEIR_S3_SECRET_ACCESS_KEY"`
	S3SecretFile string `env:"WEIR_S3_SECRET_ACCESS_KEY_FILE"`
	S3Token      string `env:"WEIR_S3_SESSION_TOKEN"`
	S3TokenFile  string `env:"WEIR_S3_SESSION_TOKEN_FILE"`
	S3CA         string `env:"WEIR_S3_TLS_CA"`
	S3CAFile     string `env:"WEIR_S3_TLS_CA_FILE"`
}

// Store returns the options that reach S3. They have no endpoint if none is set.
func (s *Settings) Store() archive.S3Options {
	o := s.s3
	if o.Credentials == nil && s.S3Endpoint != "" {
		o.Credentials = s.aws.Credentials
	}
	return o
}

func (s S3) s3Options(f *faults) (o archive.S3Options) {
	keyID := secret{s3Prefix + "ACCESS_KEY_ID", s.S3KeyID, s.S3KeyIDFile}
	key := secret{s3Prefix + "SECRET_ACCESS_KEY", s.S3Secret, s.S3SecretFile}
	token := secret{s3Prefix + "SESSION_TOKEN", s.S3Token, s.S3TokenFile}
	for _, part := range []secret{keyID, key, token} {
		part.load(f)
	}
	if s.S3Endpoint == "" {
		return o
	}
	switch endpoint, err := url.Parse(strings.TrimSuffix(s.S3Endpoint, "/")); {
	case strings.Contains(s.S3Endpoint, "@"): // not quoted, since it may hold a password
		f.add(s3Prefix+"ENDPOINT", "takes no credentials; they go in %s and %s", keyID.name, key.name)
	case err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Path != "" || endpoint.RawQuery != "":
		f.add(s3Prefix+"ENDPOINT", "is not a URL without a path, such as https://s3.eu-west-1.amazonaws.com; the bucket goes in the job")
	default:
		o.Endpoint = endpoint
	}
	o.Region = s.S3Region
	o.TLS = TLS{CA: s.S3CA, CAFile: s.S3CAFile}.tlsConfig(s3Prefix+"TLS_", f)
	if !keyID.isSet() && !key.isSet() && !token.isSet() {
		return o // Store adds the AWS chain
	}
	for _, part := range []secret{keyID, key} {
		if !part.isSet() {
			f.add(part.name, "must be set, since another part of the key is")
		}
	}
	o.Credentials = func(context.Context) (string, string, string, error) {
		id, idErr := keyID.read()
		text, textErr := key.read()
		session, sessionErr := token.read()
		return id, text, session, errors.Join(idErr, textErr, sessionErr)
	}
	return o
}
