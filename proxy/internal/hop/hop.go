// Package hop knows which HTTP headers describe one connection and must not
// cross a proxy. It touches nothing but the headers that it is given.
package hop

import (
	"net/http"
	"strings"
)

// Remove deletes the hop-by-hop headers from h, and those that Connection names.
func Remove(h http.Header) {
	for _, list := range h["Connection"] {
		for name := range strings.SplitSeq(list, ",") {
			h.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range [...]string{
		"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade",
	} {
		delete(h, name)
	}
}
