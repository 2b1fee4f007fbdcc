package registry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

// maxReferences is how many other schemas one may draw on, directly or not.
const maxReferences = 1000

// A Kind is a schema's language.
type Kind = sr.SchemaType

// The kinds.
const (
	Avro     = sr.TypeAvro
	Protobuf = sr.TypeProtobuf
	JSON     = sr.TypeJSON
)

// A Schema is a registered text, with all that it refers to.
type Schema struct {
	Kind       Kind
	Text       string
	References []Reference // each after those that it needs
}

// A Reference is an Avro type or a Protobuf file, by the name that others know it by.
type Reference struct{ Name, Text string }

// A schemaKey names a schema. A registry with contexts gives out each ID once in each, and the subject says which is meant.
type schemaKey struct {
	subject string
	id      uint32
}

// maxLikelyID is above the IDs that registries count up to. Beyond it, a record probably just starts with a zero byte.
const maxLikelyID = 1 << 24

// maxAbsent bounds how many IDs are remembered as waited for.
const maxAbsent = 10_000

// Schema returns the schema with an ID in a topic's values. The topic is empty for a file.
//
// A replica of the registry may not have a new schema yet. So one that is absent is waited for, once, until the
// replicas have had their time since its record was read. A Refusal is not final, since the ID may yet be given out.
func (c *Client) Schema(topic string, id uint32, read time.Time) (*Schema, error) {
	return c.schema(topic, "-value", id, read)
}

// KeySchema is Schema for a topic's keys.
func (c *Client) KeySchema(topic string, id uint32, read time.Time) (*Schema, error) {
	return c.schema(topic, "-key", id, read)
}

func (c *Client) schema(topic, suffix string, id uint32, read time.Time) (*Schema, error) {
	key := schemaKey{id: id}
	if topic != "" {
		key.subject = topic + suffix
	}
	if known, ok := c.schemas.Load(key); ok {
		return known.(*Schema), nil
	}
	found, err, _ := c.requests.Do(fmt.Sprint(key), func() (any, error) {
		_, waited := c.absent.Load(key)
		var schema *Schema
		err := c.persist(fmt.Sprintf("read schema %d", id), func(server *sr.Client) (err error) {
			schema, err = c.fetch(server, key)
			if refusal, ok := errors.AsType[Refusal](err); ok && !waited && id < maxLikelyID && time.Since(read) < c.replicaLag {
				return fmt.Errorf("%w yet", refusal.error)
			}
			return err
		})
		if err == nil {
			c.schemas.Store(key, schema)
		} else if !waited {
			if c.absences.Add(1)%maxAbsent == 0 {
				c.absent.Clear()
			}
			c.absent.Store(key, true)
		}
		return schema, err
	})
	return found.(*Schema), err
}

func (c *Client) fetch(server *sr.Client, key schemaKey) (*Schema, error) {
	id := key.id
	unknown := refusef("the registry has no schema with the ID %d", id)
	if id > math.MaxInt32 {
		return nil, unknown
	}
	ctx := sr.WithParams(c.ctx, sr.Subject(key.subject))
	root, err := server.SchemaByID(ctx, int(id))
	if key.subject != "" && isDeclined(err) {
		// Not all producers name subjects after topics, and some registries take the subject for a filter.
		ctx = c.ctx
		root, err = server.SchemaByID(ctx, int(id))
	}
	switch {
	case c.isAbsent(server, err):
		return nil, unknown
	case err != nil:
		return nil, err
	case root.Schema == "":
		return nil, errors.New("its answer holds no schema; check WEIR_SCHEMA_REGISTRY_URL")
	}
	var home string
	if len(root.References) > 0 && key.subject != "" {
		if home, err = homeOf(ctx, server, key); err != nil {
			return nil, err
		}
	}
	schema, seen := &Schema{Kind: root.Type, Text: root.Schema}, map[sr.SchemaReference]bool{}
	var follow func(parent string, references []sr.SchemaReference) error
	follow = func(parent string, references []sr.SchemaReference) error {
		for _, r := range references {
			if r.Subject != "" && contextOf(r.Subject) == "" {
				r.Subject = contextOf(parent) + r.Subject
			}
			if seen[r] {
				continue
			}
			if seen[r] = true; len(seen) > maxReferences {
				return refusef("schema %d refers to more than %d others", id, maxReferences)
			}
			// Old records may need what has been deleted since.
			found, err := server.SchemaByVersion(sr.WithParams(c.ctx, sr.ShowDeleted), r.Subject, r.Version)
			if r.Subject == "" || c.isAbsent(server, err) {
				return refusef("schema %d refers to version %d of %q, which the registry does not have", id, r.Version, r.Subject)
			}
			if err == nil {
				err = follow(r.Subject, found.References)
			}
			if err != nil {
				return err
			}
			schema.References = append(schema.References, Reference{r.Name, found.Schema.Schema})
		}
		return nil
	}
	return schema, follow(home, root.References)
}

// homeOf returns a subject that has a schema, with its context if it is in one. It is empty if the registry does not tell.
func homeOf(ctx context.Context, server *sr.Client, key schemaKey) (string, error) {
	versions, err := server.SchemaVersionsByID(sr.WithParams(ctx, sr.ShowDeleted), int(key.id))
	if isDeclined(err) {
		return "", nil
	}
	if err != nil || len(versions) == 0 {
		return "", err
	}
	return versions[0].Subject, nil
}

// contextOf returns the ":.name:" that a subject starts with, if it does. A reference without one is in its parent's context.
func contextOf(subject string) string {
	if name, ok := strings.CutPrefix(subject, ":."); ok {
		return subject[:len(":.")+strings.IndexByte(name, ':')+1]
	}
	return ""
}

// isDeclined reports whether a server has answered that it will not serve such a request, however often it is asked.
func isDeclined(err error) bool {
	answer, ok := errors.AsType[*sr.ResponseError](err)
	return ok && (answer.StatusCode/100 == 4 && answer.StatusCode != http.StatusTooManyRequests || answer.StatusCode == http.StatusNotImplemented)
}

// isAbsent tells the registry's 404 from that of a proxy with nothing behind it, or of a wrong URL.
func (c *Client) isAbsent(server *sr.Client, err error) bool {
	answer, ok := errors.AsType[*sr.ResponseError](err)
	if !ok || answer.StatusCode != http.StatusNotFound {
		return false
	}
	if answer.ErrorCode/100 == http.StatusNotFound {
		return true
	}
	_, err = server.Subjects(c.ctx)
	return err == nil
}

// Register makes a schema a version of a topic's values, unless it is one already, and returns its ID.
func (c *Client) Register(topic string, kind Kind, text string) (id uint32, err error) {
	subject, schema := topic+"-value", sr.Schema{Type: kind, Schema: text}
	key := [2]string{subject, text}
	if known, ok := c.ids.Load(key); ok {
		return known.(uint32), nil
	}
	err = c.persist("register "+subject, func(server *sr.Client) error {
		// Looking it up first needs no right to write.
		if found, err := server.LookupSchema(c.ctx, subject, schema); err == nil && found.ID > 0 {
			id = uint32(found.ID)
			return nil
		}
		given, err := server.RegisterSchema(c.ctx, subject, schema, -1, -1)
		if answer, ok := errors.AsType[*sr.ResponseError](err); ok {
			switch answer.StatusCode {
			case http.StatusConflict, http.StatusUnprocessableEntity, http.StatusUnauthorized, http.StatusForbidden:
				return refusef("the schema registry refuses the schema for %s: %w", subject, explain(err))
			}
		}
		if id = uint32(given); err == nil && given <= 0 {
			return errors.New("its answer holds no ID; check WEIR_SCHEMA_REGISTRY_URL")
		}
		return err
	})
	if err == nil {
		c.ids.Store(key, id)
	}
	return id, err
}
