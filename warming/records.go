package warming

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/ledger/store"
)

// records are what replicas, and one process across restarts, must agree on:
// who renews a line, which lifetime it has, and what has been spent today.
type records struct {
	store  store.Store
	budget float64
	// spending keeps this process from racing itself for the day's account.
	spending sync.Mutex
}

// standing is a line's newest request, at whichever replica. The zero value is none.
type standing struct {
	// token names the one visit that may renew.
	token          conv.Hash
	start, expires time.Time
	long           bool
}

// lineRecord and dayRecord are part of the store's format. Times are Unix nanoseconds.
type (
	lineRecord struct {
		Token          conv.Hash
		Start, Expires int64
		Long           bool
	}
	dayRecord struct {
		Entries int64
		Spent   float64
	}
)

func lineKey(line conv.Hash) conv.Hash { return conv.SumStrings("warm line").Then(line) }

// renewedKey is apart from lineKey so that a renewal cannot overwrite a newer request.
func renewedKey(line conv.Hash) conv.Hash { return conv.SumStrings("warm renewal").Then(line) }

func point(key conv.Hash, value any) store.Record {
	encoded, _ := binary.Append(nil, binary.BigEndian, value) // Every record has a fixed size.
	return store.Record{Key: key, Value: encoded, Mode: store.Point}
}

// decode reports whether there is such a record.
func decode(value []byte, into any) bool {
	_, err := binary.Decode(value, binary.BigEndian, into)
	return err == nil
}

func (r *records) standing(ctx context.Context, line conv.Hash) (standing, error) {
	values, err := r.store.Read(ctx, lineKey(line), renewedKey(line))
	var record lineRecord
	if err != nil || !decode(values[0], &record) {
		return standing{}, err
	}
	var renewed int64
	if decode(values[1], &renewed) {
		record.Expires = max(record.Expires, renewed)
	}
	return standing{record.Token, time.Unix(0, record.Start), time.Unix(0, record.Expires), record.Long}, nil
}

// take makes a request its line's newest, and returns its token. Of racing replicas the last to write keeps the line.
func (r *records) take(ctx context.Context, request Request, long bool, expires time.Time) (conv.Hash, error) {
	record := lineRecord{Start: request.Start.UnixNano(), Expires: expires.UnixNano(), Long: long}
	_, _ = rand.Read(record.Token[:]) // It never fails.
	if _, err := r.store.Write(ctx, request.Conversation, request.Start, point(lineKey(request.Line), record)); err != nil {
		return conv.Hash{}, err
	}
	return record.Token, nil
}

func (r *records) renewed(ctx context.Context, request Request, now, expires time.Time) error {
	_, err := r.store.Write(ctx, request.Conversation, now, point(renewedKey(request.Line), expires.UnixNano()))
	return err
}

var errBudget = errors.New("the day's budget is spent")

func day(t time.Time) time.Time { return t.UTC().Truncate(24 * time.Hour) }

// spend adds to the day's account, unless that is optional and would pass the budget.
// Each entry claims its number, so that of two replicas that read the same sum one has to read again.
func (r *records) spend(ctx context.Context, now time.Time, usd float64, optional bool) error {
	const attempts = 32
	r.spending.Lock()
	defer r.spending.Unlock()
	account := conv.SumStrings("warm budget", day(now).Format(time.DateOnly))
	for range attempts {
		values, err := r.store.Read(ctx, account)
		if err != nil {
			return err
		}
		var record dayRecord
		decode(values[0], &record)
		if record.Entries, record.Spent = record.Entries+1, record.Spent+usd; optional && record.Spent > r.budget {
			return errBudget
		}
		var number conv.Hash
		binary.BigEndian.PutUint64(number[:], uint64(record.Entries))
		claim := store.Record{Key: account.Then(number), Value: []byte{1}, Mode: store.Claim}
		if claimed, err := r.store.Write(ctx, account, now, claim, point(account, record)); claimed || err != nil {
			return err
		}
	}
	return store.ErrLocked
}
