package archive

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// requestTimeout ends a request that hangs, so that it can be tried again.
const requestTimeout = 5 * time.Minute

// S3Options reach an S3-compatible store.
type S3Options struct {
	Endpoint *url.URL // nil if none is set
	Region   string
	TLS      *tls.Config
	// Credentials is called for each request, so that they can be rotated.
	Credentials func(context.Context) (keyID, secret, sessionToken string, err error)
}

// A bucket is a store under a prefix in S3.
type bucket struct {
	client       *minio.Client
	name, prefix string
}

func openBucket(o S3Options, name, prefix string) (store, error) {
	if o.Endpoint == nil {
		return nil, errors.New("WEIR_S3_ENDPOINT is not set")
	}
	secure := o.Endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	if o.TLS != nil {
		transport.TLSClientConfig = o.TLS
	}
	region := cmp.Or(o.Region, s3utils.GetRegionFromURL(*o.Endpoint), "us-east-1") // or the client would ask for it
	client, err := minio.New(o.Endpoint.Host, &minio.Options{
		Creds: credentials.New(givenCredentials(o.Credentials)), Secure: secure, Region: region, Transport: transport, MaxRetries: 3,
	})
	if err != nil {
		return nil, fmt.Errorf("WEIR_S3_ENDPOINT: %w", err)
	}
	client.SetS3EnableDualstack(strings.Contains(o.Endpoint.Host, "dualstack.")) // the client would switch to those unasked
	return &bucket{client: client, name: name, prefix: prefix + "/"}, nil
}

type givenCredentials func(context.Context) (keyID, secret, sessionToken string, err error)

func (g givenCredentials) Retrieve() (credentials.Value, error) {
	return g.RetrieveWithCredContext(new(credentials.CredContext))
}

func (g givenCredentials) RetrieveWithCredContext(c *credentials.CredContext) (v credentials.Value, err error) {
	v.SignerType = credentials.SignatureV4
	v.AccessKeyID, v.SecretAccessKey, v.SessionToken, err = g(cmp.Or(c.Context, context.Background()))
	return v, err
}

func (givenCredentials) IsExpired() bool { return true }

// put makes one request, which leaves no parts behind if it fails. The store checks the MD5.
func (b *bucket) put(ctx context.Context, name string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := b.client.PutObject(ctx, b.name, b.prefix+name, bytes.NewReader(data), int64(len(data)),
		minio.PutObjectOptions{DisableMultipart: true, SendContentMd5: true, DisableContentSha256: true})
	return b.explain("writing", name, err)
}

func (b *bucket) get(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	object, err := b.client.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	if err != nil {
		return nil, b.explain("reading", name, err)
	}
	defer func() { _ = object.Close() }()
	data, err := io.ReadAll(io.LimitReader(object, 1<<20)) // only notes of progress are read
	return data, b.explain("reading", name, err)
}

func (b *bucket) has(ctx context.Context, name string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := b.client.StatObject(ctx, b.name, b.prefix+name, minio.StatObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return false, nil
	}
	return err == nil, b.explain("looking for", name, err)
}

func (b *bucket) remove(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return b.explain("deleting", name, b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{}))
}

func (b *bucket) list(ctx context.Context, folder string) (names []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix + folder + "/", Recursive: true}) {
		if object.Err != nil {
			return nil, b.explain("listing", folder, object.Err)
		}
		names = append(names, strings.TrimPrefix(object.Key, b.prefix))
	}
	slices.Sort(names)
	return names, b.explain("listing", folder, ctx.Err()) // the iterator just ends with its context
}

func (b *bucket) explain(doing, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s s3://%s/%s%s: %w", doing, b.name, b.prefix, name, err)
}
