package upstream

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"
)

var errMaybeReceived = errors.New("the connection failed after the request was sent")

// payload is a request's body across the transport's attempts to send it.
type payload struct {
	segments [][]byte
	size     int64
	reader   *segmentReader
}

func newPayload(segments [][]byte) *payload {
	p := &payload{segments: segments}
	for _, segment := range segments {
		p.size += int64(len(segment))
	}
	p.reader = &segmentReader{rest: slices.Clone(segments), left: p.size}
	return p
}

// rewind lets the transport try another connection, unless the upstream may
// have had the whole body: HTTP/2 would resend even after a protocol error.
func (p *payload) rewind() (io.ReadCloser, error) {
	if p.reader.detach(false) == 0 {
		return nil, errMaybeReceived
	}
	p.reader = &segmentReader{rest: slices.Clone(p.segments), left: p.size}
	return p.reader, nil
}

// segmentReader reads borrowed segments. The transport reads it on a goroutine
// of its own, which may go on after RoundTrip has returned.
type segmentReader struct {
	mu   sync.Mutex
	rest net.Buffers
	left int64
	// writing is the connection to which rest is being written, without the lock.
	writing net.Conn
	// interrupted is what detach wants done as soon as that write returns.
	interrupted func()
}

func (r *segmentReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n, err := r.rest.Read(p)
	r.left -= int64(n)
	return n, err
}

func (r *segmentReader) Close() error { return nil }

// writeTo sends what is left with gathering writes, which copy nothing.
func (r *segmentReader) writeTo(conn net.Conn) (written int64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		r.writing = conn
		r.mu.Unlock()
		n, err := r.rest.WriteTo(conn)
		r.mu.Lock()
		r.writing, r.left, written = nil, r.left-n, written+n
		if r.interrupted == nil {
			return written, err
		}
		_ = conn.SetWriteDeadline(time.Time{})
		r.interrupted()
		r.interrupted = nil
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
	}
}

// detach lets go of the borrowed segments and says how many bytes were unsent.
// With keep, those are copied, for an upstream that answered before it had read all.
func (r *segmentReader) detach(keep bool) (unsent int64) {
	release := func() {
		borrowed := r.rest
		if unsent, r.rest = r.left, nil; keep && unsent > 0 {
			r.rest = net.Buffers{bytes.Join(borrowed, nil)}
		}
	}
	r.mu.Lock()
	if r.writing == nil {
		defer r.mu.Unlock()
		release()
		return unsent
	}
	released := make(chan struct{})
	r.interrupted = func() {
		release()
		close(released)
	}
	_ = r.writing.SetWriteDeadline(time.Unix(1, 0))
	r.mu.Unlock()
	<-released
	return unsent
}

// gatheringConn writes a body straight from its segments. The transport offers
// it one only over plain HTTP; TLS has to copy in any case.
type gatheringConn struct{ net.Conn }

// ReadFrom implements io.ReaderFrom.
func (c gatheringConn) ReadFrom(from io.Reader) (int64, error) {
	if limited, ok := from.(*io.LimitedReader); ok {
		if segments, ok := limited.R.(*segmentReader); ok {
			return segments.writeTo(c.Conn)
		}
	}
	return io.Copy(c.Conn, from)
}
