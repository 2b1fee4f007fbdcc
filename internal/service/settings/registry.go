package settings

import (
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/weir/weir/internal/format/registry"
)

const registryPrefix = "WEIR_SCHEMA_REGISTRY_"

// SchemaRegistry says where the schemas of Avro and Protobuf records are.
type SchemaRegistry struct {
	RegistryURLs         []string `env:"WEIR_SCHEMA_REGISTRY_URL"`
	RegistryUsername     string   `env:"WEIR_SCHEMA_REGISTRY_USERNAME"`
	RegistryUsernameFile string   `env:"WEIR_SCHEMA_REGISTRY_USERNAME_FILE"`
	RegistryPassword     string   `env:"WEIR_SCHEMA_REGISTRY_PASSWORD"`
	RegistryPasswordFile string   `env:"WEIR_SCHEMA_REGISTRY_PASSWORD_FILE"`
	RegistryToken        string   `env:"WEIR_SCHEMA_REGISTRY_TOKEN"`
	RegistryTokenFile    string   `env:"WEIR_SCHEMA_REGISTRY_TOKEN_FILE"`
	RegistryCA           string   `env:"WEIR_SCHEMA_REGISTRY_TLS_CA"`
	RegistryCAFile       string   `env:"WEIR_SCHEMA_REGISTRY_TLS_CA_FILE"`
	RegistryCert         string   `env:"WEIR_SCHEMA_REGISTRY_TLS_CERT"`
	RegistryCertFile     string   `env:"WEIR_SCHEMA_REGISTRY_TLS_CERT_FILE"`
	RegistryKey          string   `env:"WEIR_SCHEMA_REGISTRY_TLS_KEY"`
	RegistryKeyFile      string   `env:"WEIR_SCHEMA_REGISTRY_TLS_KEY_FILE"`
}

// Registry returns the options that reach the Schema Registry. They have no URL if none is set.
func (s *Settings) Registry(log *slog.Logger) registry.Options {
	options := s.registry
	options.Logger = log
	return options
}

func (r SchemaRegistry) registryOptions(f *faults) (o registry.Options) {
	for _, text := range r.RegistryURLs {
		switch parsed, err := url.Parse(strings.TrimSpace(text)); {
		case strings.Contains(text, "@"): // not quoted, since it may hold a password
			f.add(registryPrefix+"URL", "takes no credentials; they go in %sUSERNAME and %[1]sPASSWORD", registryPrefix)
		case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.RawQuery != "":
			f.add(registryPrefix+"URL", "is not a URL such as http://registry:8081, or several with commas between them")
		default:
			o.URLs = append(o.URLs, parsed.String())
		}
	}
	o.TLS = TLS{
		CA: r.RegistryCA, CAFile: r.RegistryCAFile, Cert: r.RegistryCert, CertFile: r.RegistryCertFile, Key: r.RegistryKey, KeyFile: r.RegistryKeyFile,
	}.tlsConfig(registryPrefix+"TLS_", f)

	user := secret{registryPrefix + "USERNAME", r.RegistryUsername, r.RegistryUsernameFile}
	password := secret{registryPrefix + "PASSWORD", r.RegistryPassword, r.RegistryPasswordFile}
	token := secret{registryPrefix + "TOKEN", r.RegistryToken, r.RegistryTokenFile}
	for _, part := range []secret{user, password, token} {
		part.load(f)
	}
	switch {
	case user.isSet() && !password.isSet():
		f.add(password.name, "must be set, since %s is", user.variable())
	case password.isSet() && !user.isSet():
		f.add(user.name, "must be set, since %s is", password.variable())
	case token.isSet() && user.isSet():
		f.add(token.variable(), "is set as well as %s; keep one", user.variable())
	case token.isSet():
		o.Authorize = func(request *http.Request) error {
			text, err := token.read()
			request.Header.Set("Authorization", "Bearer "+text)
			return err
		}
	case user.isSet():
		o.Authorize = func(request *http.Request) error {
			name, nameErr := user.read()
			text, textErr := password.read()
			request.SetBasicAuth(name, text)
			return errors.Join(nameErr, textErr)
		}
	}
	return o
}
