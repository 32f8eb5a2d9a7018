package doctor

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/ledger/store"
)

// Store checks that the store which open returns can be written and read. It is called place.
func Store(ctx context.Context, place string, open func() (store.Store, error)) Finding {
	s, err := open()
	if err == nil {
		err = errors.Join(roundTrip(ctx, s), s.Close())
	}
	if err != nil {
		return Finding{Failure, "store", err.Error(), "give --data-dir a writable folder on a local disk with free space, or --store a running server"}
	}
	return Finding{OK, "store", "wrote to and read from " + place, ""}
}

func roundTrip(ctx context.Context, s store.Store) error {
	value := []byte(rand.Text())
	id := conv.Sum(value)
	if _, err := s.Write(ctx, id, time.Now(), store.Record{Key: id, Value: value}); err != nil {
		return err
	}
	read, err := s.Read(ctx, id)
	if err == nil && !bytes.Equal(read[0], value) {
		err = errors.New("a record was not read back as it was written")
	}
	_, forgetErr := s.Forget(ctx, store.Filter{Prefix: id.String()})
	return errors.Join(err, forgetErr)
}
