package archive

import (
	"context"
	"net/url"
	"testing"
	"time"
)

// Signing an address sends nothing.
func TestRequestsGoToTheEndpointThatWasSet(t *testing.T) {
	for _, host := range []string{"s3.eu-west-1.amazonaws.com", "s3.dualstack.eu-west-1.amazonaws.com", "s3-fips.us-east-2.amazonaws.com", "s3.cn-north-1.amazonaws.com.cn"} {
		s, err := openBucket(S3Options{
			Endpoint:    &url.URL{Scheme: "https", Host: host},
			Credentials: func(context.Context) (string, string, string, error) { return "id", "secret", "", nil },
		}, "lake", "shop")
		if err != nil {
			t.Fatal(err)
		}
		if to, err := s.(*bucket).client.PresignedGetObject(t.Context(), "lake", "file", time.Minute, nil); err != nil || to.Host != "lake."+host {
			t.Errorf("with %s a request goes to %v, error %v", host, to, err)
		}
	}
}
