package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

func (c *Cluster) askVersions(ctx context.Context) (*kmsg.ApiVersionsResponse, error) {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "weir", "1"
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return nil, err
	}
	return resp, kerr.ErrorForCode(resp.ErrorCode)
}

// learnVersions notes which requests the brokers take.
func (c *Cluster) learnVersions(ctx context.Context) error {
	return c.persist(ctx, "asking for the brokers' version", func() error {
		resp, err := c.askVersions(ctx)
		if err == nil {
			c.versions = kversion.FromApiVersionsResponse(resp)
		}
		return err
	})
}

func (c *Cluster) offers(key kmsg.Key, version int16) bool {
	newest, ok := c.versions.LookupMaxKeyVersion(key.Int16())
	return ok && newest >= version
}

// CheckExactlyOnce refuses brokers that cannot fence a transaction by its member of the group (KIP-447, Kafka 2.5).
// franz-go would leave those fields out of its requests without a word, and a rebalance could then count records twice.
func (c *Cluster) CheckExactlyOnce() error {
	const remedy = "use Kafka 2.8 or later"
	if !c.offers(kmsg.TxnOffsetCommit, 3) || !c.offers(kmsg.OffsetFetch, 7) {
		return &Fatal{Problem: "the brokers are too old, or lack the transactions that exactly-once results need", Remedy: remedy}
	}
	if !c.offers(kmsg.Metadata, 10) {
		c.log.Warn("the brokers give topics no IDs, so Weir cannot tell that one was deleted and created again; " + remedy)
	}
	return nil
}
