package settings

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// OAuth gives OAUTHBEARER either a token, or the client credentials that get one.
type OAuth struct {
	Token            string `env:"WEIR_SASL_OAUTH_TOKEN"`
	TokenFile        string `env:"WEIR_SASL_OAUTH_TOKEN_FILE"`
	TokenURL         string `env:"WEIR_SASL_OAUTH_TOKEN_URL"`
	ClientID         string `env:"WEIR_SASL_OAUTH_CLIENT_ID"`
	ClientSecret     string `env:"WEIR_SASL_OAUTH_CLIENT_SECRET"`
	ClientSecretFile string `env:"WEIR_SASL_OAUTH_CLIENT_SECRET_FILE"`
	Scopes           string `env:"WEIR_SASL_OAUTH_SCOPES"`
	Extensions       string `env:"WEIR_SASL_OAUTH_EXTENSIONS"`
}

const tokenTimeout = 10 * time.Second

func (o OAuth) bearer(f *faults) sasl.Mechanism {
	token := secret{"WEIR_SASL_OAUTH_TOKEN", o.Token, o.TokenFile}
	readToken := token.read
	switch {
	case token.isSet() && o.TokenURL != "":
		f.add(token.variable(), "is set as well as WEIR_SASL_OAUTH_TOKEN_URL; keep one")
	case token.isSet():
		token.load(f)
	case o.TokenURL != "":
		readToken = o.clientCredentials(f)
	default:
		f.add(token.name, "must be set for OAUTHBEARER (or WEIR_SASL_OAUTH_TOKEN_FILE, or WEIR_SASL_OAUTH_TOKEN_URL)")
	}

	extensions := map[string]string{}
	for pair := range strings.FieldsFuncSeq(o.Extensions, isListSeparator) {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			f.add("WEIR_SASL_OAUTH_EXTENSIONS", "is not a list such as logicalCluster=lkc-1,identityPoolId=pool-2")
		}
		extensions[key] = value
	}
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		token, err := readToken()
		return oauth.Auth{Token: token, Extensions: extensions}, err
	})
}

func isListSeparator(r rune) bool { return r == ',' || r == ' ' }

// clientCredentials returns a function that fetches a token, and reuses it until it is about to expire.
func (o OAuth) clientCredentials(f *faults) func() (string, error) {
	endpoint, err := url.Parse(o.TokenURL)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		f.add("WEIR_SASL_OAUTH_TOKEN_URL", "is not an http or https URL")
	}
	if o.ClientID == "" {
		f.add("WEIR_SASL_OAUTH_CLIENT_ID", "must be set with WEIR_SASL_OAUTH_TOKEN_URL")
	}
	clientSecret := secret{"WEIR_SASL_OAUTH_CLIENT_SECRET", o.ClientSecret, o.ClientSecretFile}
	if !clientSecret.isSet() {
		f.add(clientSecret.name, "must be set with WEIR_SASL_OAUTH_TOKEN_URL (or %s_FILE)", clientSecret.name)
	}
	clientSecret.load(f)

	source := oauth2.ReuseTokenSource(nil, tokenEndpoint{o, clientSecret})
	return func() (string, error) {
		token, err := source.Token()
		if err != nil {
			return "", err
		}
		return token.AccessToken, nil
	}
}

type tokenEndpoint struct {
	settings     OAuth
	clientSecret secret
}

func (e tokenEndpoint) Token() (*oauth2.Token, error) {
	clientSecret, err := e.clientSecret.read()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), tokenTimeout)
	defer cancel()
	config := clientcredentials.Config{
		TokenURL: e.settings.TokenURL, ClientID: e.settings.ClientID, ClientSecret: clientSecret,
		Scopes: strings.FieldsFunc(e.settings.Scopes, isListSeparator),
	}
	token, err := config.Token(ctx)
	// The reply's body and the URL are left out of errors: either may repeat a secret.
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		answer := strings.TrimSpace(refusal.Response.Status + " " + refusal.ErrorCode)
		return nil, fmt.Errorf("WEIR_SASL_OAUTH_TOKEN_URL gave no token: %s", answer)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("WEIR_SASL_OAUTH_TOKEN_URL gave no token: %w", err)
	}
	if token.Expiry.IsZero() {
		token.Expiry = time.Now() // it would otherwise be reused for ever
	}
	return token, nil
}
