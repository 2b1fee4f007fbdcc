package registry

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"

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

// Schema returns the schema with an ID. A Refusal is not remembered, since the ID may yet be given out.
func (c *Client) Schema(id uint32) (*Schema, error) {
	if known, ok := c.schemas.Load(id); ok {
		return known.(*Schema), nil
	}
	found, err, _ := c.requests.Do(strconv.Itoa(int(id)), func() (any, error) {
		var schema *Schema
		err := c.persist(fmt.Sprintf("read schema %d", id), func(server *sr.Client) (err error) {
			schema, err = c.fetch(server, id)
			return err
		})
		if err == nil {
			c.schemas.Store(id, schema)
		}
		return schema, err
	})
	return found.(*Schema), err
}

func (c *Client) fetch(server *sr.Client, id uint32) (*Schema, error) {
	unknown := refusef("the registry has no schema with the ID %d", id)
	if id > math.MaxInt32 {
		return nil, unknown
	}
	root, err := server.SchemaByID(c.ctx, int(id))
	switch {
	case c.isAbsent(server, err):
		return nil, unknown
	case err != nil:
		return nil, err
	case root.Schema == "":
		return nil, errors.New("its answer holds no schema; check WEIR_SCHEMA_REGISTRY_URL")
	}
	schema, seen := &Schema{Kind: root.Type, Text: root.Schema}, map[sr.SchemaReference]bool{}
	var follow func([]sr.SchemaReference) error
	follow = func(references []sr.SchemaReference) error {
		for _, r := range references {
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
				err = follow(found.References)
			}
			if err != nil {
				return err
			}
			schema.References = append(schema.References, Reference{r.Name, found.Schema.Schema})
		}
		return nil
	}
	return schema, follow(root.References)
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
