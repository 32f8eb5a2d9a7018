package front

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxReadAhead bounds what the watcher keeps of pipelined requests.
	maxReadAhead = 64 << 10
	// maxOpening is enough of a request for its method and path.
	maxOpening = 256
	// lingerLimit bounds the time spent discarding a refused request.
	lingerLimit = 30 * time.Second
	// lingerPause is the silence after which a refused client has sent all that it will.
	lingerPause = time.Second
)

// conn is a client's connection. Other goroutines than the one that serves it
// may only read busy and close the embedded Conn.
type conn struct {
	net.Conn
	timeout time.Duration
	busy    atomic.Bool

	// exchange is the request being answered, if any.
	exchange *exchange
	// unread means that the client may still be sending a request that was refused.
	unread bool
	// opening is how the current request began, which fasthttp forgets when it cannot read the rest.
	opening []byte

	watcher sync.WaitGroup
	// ahead is what the watcher read. It is the watcher's alone while that runs.
	ahead   []byte
	scratch [128]byte
}

// watch calls cancel when the client leaves, which only a read can reveal.
// Nothing else may read until settle has been called.
func (c *conn) watch(cancel context.CancelCauseFunc) {
	_ = c.SetReadDeadline(time.Time{})
	c.watcher.Go(func() {
		for len(c.ahead) < maxReadAhead {
			n, err := c.Conn.Read(c.scratch[:])
			c.ahead = append(c.ahead, c.scratch[:n]...)
			if err != nil {
				if !errors.Is(err, os.ErrDeadlineExceeded) {
					cancel(ErrClientLeft)
				}
				return
			}
		}
	})
}

// settle ends the exchange under way, if there is one. fasthttp sets a new read
// deadline before it reads again.
func (c *conn) settle() {
	if c.exchange == nil {
		return
	}
	_ = c.SetReadDeadline(time.Unix(1, 0))
	c.exchange.end()
	c.exchange, c.opening = nil, c.opening[:0]
	c.watcher.Wait()
}

// Read gives back what the watcher took before it reads any more.
func (c *conn) Read(p []byte) (n int, err error) {
	if len(c.ahead) == 0 {
		n, err = c.Conn.Read(p)
	} else {
		n = copy(p, c.ahead)
		c.ahead = c.ahead[n:]
	}
	c.opening = append(c.opening, p[:min(n, maxOpening-len(c.opening))]...)
	return n, err
}

// Write fails only when the client has accepted nothing for a whole timeout.
func (c *conn) Write(p []byte) (written int, err error) {
	for {
		_ = c.SetWriteDeadline(time.Now().Add(c.timeout))
		n, err := c.Conn.Write(p[written:])
		written += n
		if err == nil {
			return written, nil
		}
		if n == 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			if c.exchange != nil {
				c.exchange.cancel(ErrClientLeft)
			}
			return written, err
		}
	}
}

// Close first lets a refused client finish sending. Closing on unread bytes
// resets the connection, and the client would see that in place of the refusal.
func (c *conn) Close() error {
	if c.unread {
		c.unread = false
		c.settle()
		c.linger()
	}
	return c.Conn.Close()
}

func (c *conn) linger() {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	for end := time.Now().Add(lingerLimit); time.Now().Before(end); {
		_ = c.SetReadDeadline(time.Now().Add(lingerPause))
		n, err := io.CopyN(io.Discard, c.Conn, 1<<20)
		if n == 0 || err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
	}
}
