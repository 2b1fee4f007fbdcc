package state

// Shard is one shard's keys: a cache, which also holds the writes that Pebble has yet to get.
// It is for one goroutine at a time. Dropping it discards all that was not applied.
//
// Writes belong to an epoch, which Freeze ends. An entry is pinned until its epoch is saved. So the
// cache is right about every key that it has, and Pebble about every other.
type Shard struct {
	store *Store
	id    int32

	table    table
	budget   budget
	complete bool // the table has every live key, so a miss needs no read
	absence  absence
	survey   survey
	visiting int // calls of Scan and Changed under way, during which entries must keep their indexes

	epoch        uint64    // the one being written
	lastRecorded uint64    // the latest whose Changes had a record
	progress     *progress // shared with Changes
	changed      []uint32  // this epoch's entries, in order of first write
	changedBytes int
	deadPinned   int // entries without a value that the last sweep had to keep

	unsaved ordering
	gaps    gaps

	storedKey, storedValue []byte // scratch for reads
}

type flags uint8

const (
	recorded flags = 1 << iota // the changelog has a value for the key, so deleting it takes a tombstone
	unread                     // it was put without being read, so only Pebble knows whether it is recorded
	ordered                    // it is in Shard.unsaved
)

// Shard opens a shard. The cache stays within cacheBytes, except that
// writes are held until they are saved. No earlier Shard of that number may be in use.
func (s *Store) Shard(id int32, cacheBytes int64) (*Shard, error) {
	if err := s.flushShard(id); err != nil {
		return nil, err
	}
	shard := &Shard{
		store: s, id: id, table: newTable(), budget: newBudget(cacheBytes),
		epoch: 1, progress: new(progress),
	}
	if err := shard.preload(); err != nil {
		return nil, err
	}
	return shard, nil
}

func (s *Store) flushShard(id int32) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.calls.Done()
	return s.save(s.journalOf(id))
}

func (s *Shard) load(id uint32, value []byte) {
	if len(value) > 0 {
		s.table.setValue(id, value)
		s.table.entry(id).flags = recorded
	}
}

// Get returns a key's value, which is valid until the next call that writes or loads.
func (s *Shard) Get(key []byte) (value []byte, found bool, err error) {
	if err := s.surveyIfDue(); err != nil {
		return nil, false, err
	}
	id, hash, cached := s.table.find(key)
	if !cached {
		if value, err = s.readUncached(key, hash); err != nil {
			return nil, false, err
		}
		if !s.makeRoom() {
			return value, value != nil, nil
		}
		// An absent key gets an entry too, for the Put that tends to follow.
		id = s.table.add(key, hash)
		s.load(id, value)
	}
	e := s.table.entry(id)
	if !e.live() {
		return nil, false, nil
	}
	s.budget.touch(e)
	return s.table.value(id), true, nil
}

// read returns Pebble's value for key, or nil.
func (s *Shard) read(key []byte) (value []byte, err error) {
	s.storedKey = appendDataKey(s.storedKey[:0], s.id, key)
	if s.storedValue, err = s.store.get(s.storedValue[:0], s.storedKey); len(s.storedValue) == 0 {
		return nil, err
	}
	return s.storedValue, err
}

// Put copies key and value. The value must not be empty.
func (s *Shard) Put(key, value []byte) {
	if len(value) == 0 {
		panic("state: Put with an empty value")
	}
	s.makeRoom()
	id, hash, cached := s.table.find(key)
	if !cached {
		id = s.table.add(key, hash)
		if s.mayBeStored(hash) {
			s.table.entry(id).flags = unread
		}
	}
	e := s.table.entry(id)
	if !e.live() {
		s.gaps.fill(key)
	}
	s.write(id, value)
	s.budget.touch(e)
}

// Delete removes a key, if it is there.
func (s *Shard) Delete(key []byte) {
	s.makeRoom()
	switch id, hash, cached := s.table.find(key); {
	case cached && s.table.entry(id).live():
		s.write(id, nil)
	case !cached && s.mayBeStored(hash):
		id = s.table.add(key, hash)
		s.table.entry(id).flags = recorded // a needless tombstone is cheaper than a read
		s.write(id, nil)
	}
}

func (s *Shard) write(id uint32, value []byte) {
	e := s.table.entry(id)
	if e.epoch == s.epoch {
		s.changedBytes += len(value) - int(e.valueLen)
	} else {
		e.epoch = s.epoch
		s.changed = append(s.changed, id)
		s.changedBytes += int(e.keyLen) + len(value)
		s.unsaved.add(id, e)
	}
	s.table.setValue(id, value)
}

// Changed visits the live keys put since the last Freeze, in order of first put.
// visit may overwrite the value's bytes in place.
func (s *Shard) Changed(visit func(key, value []byte)) {
	s.visiting++
	defer func() { s.visiting-- }()
	for _, id := range s.changed {
		if s.table.entry(id).live() {
			visit(s.table.key(id), s.table.value(id))
		}
	}
}

// CacheBytes is the limit that the shard was opened with.
func (s *Shard) CacheBytes() int64 { return s.budget.limit }

// ChangedBytes is the size of the keys written or deleted since the last Freeze, and of their values.
func (s *Shard) ChangedBytes() int { return s.changedBytes }
