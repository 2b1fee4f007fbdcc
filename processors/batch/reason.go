package batch

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/format"
)

// reasoned is a failure whose reason is not the usual one of the step where it came up.
type reasoned struct {
	reason record.Reason
	error
}

// Refuse returns an error that rejects a row for that reason.
func Refuse(reason record.Reason, format string, args ...any) error {
	return reasoned{reason, fmt.Errorf(format, args...)}
}

// Reject starts the reject of a row that has failed. It has no origin yet.
func Reject(node string, usual record.Reason, err error) record.Reject {
	r, _ := errors.AsType[reasoned](err)
	switch {
	case errors.Is(err, format.ErrTooLarge):
		r.reason = record.TooLarge
	case errors.Is(err, format.ErrFuture):
		r.reason = record.Future
	}
	return record.Reject{Reason: cmp.Or(r.reason, usual), Error: err.Error(), Node: node, Records: 1, Partition: -1, Offset: -1}
}
