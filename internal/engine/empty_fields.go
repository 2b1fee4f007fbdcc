package engine

// telltaleRecords without a value in a field are worth a warning.
const telltaleRecords = 1000

// warnOfEmptyFields judges each source once, when it has read at least that many records.
func (s *session) warnOfEmptyFields(least int64) {
	for _, source := range s.job.Sources {
		names, records := s.program.EmptyFields(source)
		if records < least || s.judged[source] {
			continue
		}
		if s.judged[source] = true; names != nil {
			s.log.Warn("fields were null or missing in every record so far; check their names and letter case", "source", source.Name, "fields", names, "records", records)
		}
	}
}
