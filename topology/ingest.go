package topology

import (
	"net"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/format"
)

// loadIngest reads the ways besides Kafka in which a source takes records.
func (l *loader) loadIngest(s *source) {
	ingest, _ := l.choice(s.body.get("ingest"), "ingest", keys{known: "true false"})
	if s.Ingest = ingest == "true"; s.Ingest && s.config.Kind.IsColumnar() {
		l.Errorf(s.body.get("ingest"), "%s is for files, so it cannot be sent record by record", s.config.Kind)
	}
	v := s.body.get("listen")
	address, ok := l.text(v, "listen")
	if !ok {
		return
	}
	_, portText, addressErr := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	switch kind := s.config.Kind; {
	case addressErr != nil || portErr != nil || strings.ContainsAny(address, "/ "):
		l.Errorf(v, "listen must be a TCP address such as 127.0.0.1:5140, or :5140 for every interface, not %q", address)
	case kind == format.Avro || kind == format.Protobuf || kind.IsColumnar():
		l.Errorf(v, "listen takes lines, and %s has none", kind)
	case strings.HasPrefix(strings.ReplaceAll(strings.ToLower(s.config.Encoding), "-", ""), "utf16"):
		l.Errorf(v, "listen cannot find the line breaks of %s", s.config.Encoding)
	}
	for _, other := range l.Job.Sources {
		if other.Listen == address && port != 0 {
			l.Errorf(v, "source %q listens on %s too", other.Name, address)
		}
	}
	s.Listen = address
}
