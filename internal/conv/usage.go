package conv

// Usage is what a provider reported for one request, in tokens.
type Usage struct {
	// Reported is false when the provider sent no figures.
	Reported bool
	// CacheKnown is false when it said nothing of its cache: all input is then
	// counted as Input, though some of it may have been read from cache.
	CacheKnown bool
	// Input is what was neither read from the cache nor written to it.
	Input, CacheRead int
	// CacheWrite was written for the default lifetime and CacheWriteLong for the longer one.
	CacheWrite, CacheWriteLong int
	Output                     int
	// Tier is the service tier or speed that the provider says it used, and
	// Region its inference region, where they bear on the price.
	Tier, Region string
}

// Prompt is the whole input.
func (u Usage) Prompt() int { return u.Input + u.CacheRead + u.CacheWrite + u.CacheWriteLong }
