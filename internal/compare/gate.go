package compare

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"sync"

	"github.com/thermos-proxy/thermos/proxy/upstream"
)

// openGate starts the only way to the upstream. It sets each request's worst
// cost aside before passing it on unchanged, so the plan's worst case holds
// whatever the proxy adds or repeats.
func (p *Plan) openGate() *httptest.Server {
	router := upstream.NewRouter(p.Upstream, p.Upstream, nil)
	var mu sync.Mutex
	left := p.Worst
	reserve := func(usd float64) bool {
		mu.Lock()
		defer mu.Unlock()
		left -= usd
		return left >= 0
	}
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, err := router.Route(r.Method, r.RequestURI, r.Header)
		if err != nil || r.ContentLength < 0 || !reserve(p.worst(int(r.ContentLength))) {
			http.Error(w, "not sent: this request could take the cost past the stated worst case", http.StatusPaymentRequired)
			return
		}
		(&httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL, r.Out.Host = route.URL, "" },
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
				http.Error(w, err.Error(), http.StatusBadGateway)
			},
		}).ServeHTTP(w, r)
	}))
}
