// Package awsauth finds AWS credentials as Amazon's own tools do. It is the only package that imports the AWS SDK.
package awsauth

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/twmb/franz-go/pkg/sasl"
	mskiam "github.com/twmb/franz-go/pkg/sasl/aws"
)

// renewBefore keeps temporary credentials from expiring while a request or a sign-in is under way.
const renewBefore = 2 * time.Minute

// A Chain tries the environment, a web identity, the shared profile, the container's role and the machine's role.
// It reads and contacts nothing until it is first used. The zero Chain is ready for use.
type Chain struct {
	mu       sync.Mutex
	provider aws.CredentialsProvider
}

// Credentials returns the present credentials. Temporary ones are cached and renewed.
func (c *Chain) Credentials(ctx context.Context) (keyID, secret, sessionToken string, _ error) {
	provider, err := c.load(ctx)
	if err != nil {
		return "", "", "", fmt.Errorf("cannot load the AWS configuration: %w", err)
	}
	found, err := provider.Retrieve(ctx)
	if _, fromProcess := errors.AsType[*processcreds.ProviderError](err); fromProcess {
		err = errors.New("the profile's credential_process failed, or printed no valid credentials") // the SDK quotes its output
	}
	if err != nil {
		return "", "", "", fmt.Errorf("no AWS credentials from AWS_* variables, a profile or a role: %w", err)
	}
	return found.AccessKeyID, found.SecretAccessKey, found.SessionToken, nil
}

func (c *Chain) load(ctx context.Context) (aws.CredentialsProvider, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.provider == nil {
		loaded, err := config.LoadDefaultConfig(ctx,
			config.WithDefaultRegion("us-east-1"), // of the token service, for assuming a role
			config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewBefore }))
		if err != nil {
			return nil, err
		}
		c.provider = loaded.Credentials
	}
	return c.provider, nil
}

// MSK returns the SASL mechanism AWS_MSK_IAM. It signs for the region in a broker's name, or else for AWS_REGION.
func (c *Chain) MSK() sasl.Mechanism {
	return mskiam.ManagedStreamingIAM(func(ctx context.Context) (auth mskiam.Auth, err error) {
		auth.AccessKey, auth.SecretKey, auth.SessionToken, err = c.Credentials(ctx)
		return auth, err
	})
}
