// Package dashboard serves the embedded web page on spending and cache misses,
// and the JSON that it polls. It reads a history.Store and nothing else, and the
// page makes no request to any other origin.
package dashboard

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"errors"
	"mime"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/thermos-proxy/thermos/metrics/cachemodel"
	"github.com/thermos-proxy/thermos/metrics/history"
)

// Path is where the dashboard is served.
const Path = "/_thermos/"

// maxTurns is the number of a conversation's newest turns that its page shows.
const maxTurns = 300

// policy allows nothing but the page's own files, and no string to become markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed web
var web embed.FS

// Options configure the dashboard.
type Options struct {
	History *history.Store
	// Flush brings the history up to date. It is called before each read.
	Flush func()
	Now   func() time.Time
	// Token admits a request that is not from this machine. If it is empty, none is admitted.
	Token string
}

type server struct {
	Options
	mux *http.ServeMux
}

// New returns the handler for Path and all below it.
func New(opts Options) http.Handler {
	s := &server{Options: opts, mux: http.NewServeMux()}
	s.mux.HandleFunc("GET "+Path+"{$}", serveFile)
	s.mux.HandleFunc("GET "+Path+"{file}", serveFile)
	s.mux.HandleFunc("GET "+Path+"api/overview", s.api(func(r *http.Request) (any, error) {
		return s.overview(r.URL.Query().Get("range"))
	}))
	s.mux.HandleFunc("GET "+Path+"api/conversations/{id}", s.api(func(r *http.Request) (any, error) {
		return s.History.Detail(r.PathValue("id"), maxTurns)
	}))
	s.mux.HandleFunc("GET "+Path+"api/advice", s.api(func(*http.Request) (any, error) { return cachemodel.Advices(), nil }))
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", policy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	if s.Token == "" && !local(r) {
		http.Error(w, "The dashboard quotes prompts, so it is served only to this machine, as localhost. "+
			"To open it from elsewhere, start thermos with --dashboard-token.", http.StatusForbidden)
		return
	}
	s.mux.ServeHTTP(w, r)
}

// local reports whether the request is from this machine. A web page can point
// its own name at loopback, and a reverse proxy makes everyone look local, so
// the peer's address is not enough.
func local(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil || !peer.Addr().Unmap().IsLoopback() {
		return false
	}
	for _, name := range [...]string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-Ip", "Via"} {
		if r.Header.Get(name) != "" {
			return false
		}
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// bearsToken compares digests, so that the time taken does not give the token's length away.
func (s *server) bearsToken(r *http.Request) bool {
	want := sha256.Sum256([]byte("Bearer " + s.Token))
	matches := func(header string) bool {
		got := sha256.Sum256([]byte(header))
		return subtle.ConstantTimeCompare(got[:], want[:]) == 1
	}
	// The page escapes the token, since a browser's headers take only Latin-1.
	header := r.Header.Get("Authorization")
	unescaped, err := url.PathUnescape(header)
	return matches(header) || err == nil && matches(unescaped)
}

// serveFile needs no token: the files hold no data, and the page has to be able to ask for one.
func serveFile(w http.ResponseWriter, r *http.Request) {
	name := cmp.Or(r.PathValue("file"), "index.html")
	content, err := web.ReadFile("web/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", mime.TypeByExtension(path.Ext(name)))
	_, _ = w.Write(content) // A browser that has left needs no answer.
}

func (s *server) api(read func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !local(r) && !s.bearsToken(r) {
			w.Header().Set("WWW-Authenticate", `Bearer realm="thermos"`)
			http.Error(w, "The dashboard's token is needed.", http.StatusUnauthorized)
			return
		}
		s.Flush()
		value, err := read(r)
		var body []byte
		if err == nil {
			body, err = json.Marshal(value)
		}
		switch {
		case errors.Is(err, history.ErrNoConversation):
			http.Error(w, err.Error(), http.StatusNotFound)
		case errors.Is(err, errRange):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		default:
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(body) // A browser that has left needs no answer.
		}
	}
}
