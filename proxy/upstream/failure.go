package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
)

// sendError is a failure to get a reply's headers.
type sendError struct {
	host string
	err  error
}

func (e *sendError) Unwrap() error { return e.err }

func (e *sendError) Error() string { return "no reply from " + e.host + ": " + cause(e.err) }

func cause(err error) string {
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "proxyconnect" {
		return "the proxy in HTTPS_PROXY or HTTP_PROXY failed: " + cause(failed.Err)
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot look up " + lookup.Name + ": " + lookup.Err
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its TLS certificate is not trusted: " + untrusted.Err.Error()
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "it does not speak TLS; should its URL start with http://?"
	}
	switch {
	case errors.Is(err, context.Canceled):
		return "the request was cancelled"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "it closed the connection"
	}
	// net/http quotes what it could not parse, which may be the request, echoed.
	text, _, _ := strings.Cut(err.Error(), `"`)
	return strings.TrimRight(text, ": ")
}
