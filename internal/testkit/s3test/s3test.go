// Package s3test gives tests a bucket on the server that WEIR_TEST_S3 names, as scripts/seaweedfs.sh starts it.
package s3test

import (
	"context"
	"crypto/rand"
	"io"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// The server's only credentials.
const (
	KeyID  = "weir-test"
	Secret = "weir-test-secret"
)

// A Bucket has a new name, and does not exist until Create is called.
type Bucket struct {
	Endpoint *url.URL
	Name     string

	t      testing.TB
	client *minio.Client
}

// New skips the test if there is no server.
func New(t testing.TB) *Bucket {
	t.Helper()
	if os.Getenv("WEIR_TEST_S3") == "" {
		t.Skip("WEIR_TEST_S3 is not set")
	}
	b := &Bucket{t: t, Name: "test-" + strings.ToLower(rand.Text()[:12])}
	var err error
	b.Endpoint, err = url.Parse(os.Getenv("WEIR_TEST_S3"))
	b.must(err)
	b.client, err = minio.New(b.Endpoint.Host, &minio.Options{Creds: credentials.NewStaticV4(KeyID, Secret, ""), Region: "us-east-1"})
	b.must(err)
	return b
}

func (b *Bucket) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// Create makes the bucket, until the test ends.
func (b *Bucket) Create() {
	b.t.Helper()
	b.must(b.client.MakeBucket(b.t.Context(), b.Name, minio.MakeBucketOptions{}))
	b.t.Cleanup(func() {
		b.must(b.client.RemoveBucketWithOptions(context.Background(), b.Name, minio.RemoveBucketOptions{ForceDelete: true}))
	})
}

// Files returns every object by its key.
func (b *Bucket) Files() map[string][]byte {
	b.t.Helper()
	files := map[string][]byte{}
	for listed := range b.client.ListObjectsIter(b.t.Context(), b.Name, minio.ListObjectsOptions{Recursive: true}) {
		b.must(listed.Err)
		object, err := b.client.GetObject(b.t.Context(), b.Name, listed.Key, minio.GetObjectOptions{})
		b.must(err)
		files[listed.Key], err = io.ReadAll(object)
		b.must(err)
		b.must(object.Close())
	}
	return files
}
