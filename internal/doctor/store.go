package doctor

import (
	"context"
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

// roundTrip dates its record in the distant past, so that it expires at the next
// sweep. Forgetting it would rewrite the whole database under a running server.
func roundTrip(ctx context.Context, s store.Store) error {
	id := conv.SumText("thermos doctor")
	if _, err := s.Write(ctx, id, time.Unix(1, 0), store.Record{Key: id, Value: id[:], Mode: store.Point}); err != nil {
		return err
	}
	// A sweep may have taken it already, so only an error counts.
	_, err := s.Read(ctx, id)
	return err
}
