package state

// Size returns the bytes of Pebble's files, and those of the commits that are in memory until they are saved.
// Both are 0 once the store is closed or has failed.
func (s *Store) Size() (disk, unsaved int64) {
	if s.enter() != nil {
		return 0, 0
	}
	defer s.calls.Done()
	return int64(s.db.Metrics().DiskSpaceUsage()), s.journaled.Load()
}
