package record

// A Reason says in one word why a record was rejected.
type Reason string

const (
	Decode   Reason = "decode"
	Eval     Reason = "eval"
	Late     Reason = "late"
	Future   Reason = "future"
	TooLarge Reason = "too_large"
	Refused  Reason = "refused"
	Send     Reason = "send"
)

// Reasons lists every reason.
func Reasons() []Reason { return []Reason{Decode, Eval, Late, Future, TooLarge, Refused, Send} }

// A Reject is a record, or a result made of records, that a node could not take. It owns its bytes.
type Reject struct {
	Reason   Reason
	Error    string
	Node     string
	Backfill bool  // a backfill has met it
	Records  int64 // more than 1 where only partial results of the records remain

	Origin    string // the topic or file; empty for a result row
	Partition int32  // -1 for a result
	Offset    int64  // the line in a file; -1 for a result

	Key, Value []byte
	Headers    Headers

	Replay Replay
}
