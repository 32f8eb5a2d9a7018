package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/alecthomas/kong"
)

// release is set by a release build, with -ldflags "-X main.release=VERSION".
var release string

// VersionCmd prints the version.
type VersionCmd struct{}

// Help gives an example.
func (VersionCmd) Help() string { return "Example:\n\n  thermos version" }

// Run prints the version.
func (VersionCmd) Run(cli *kong.Context) error {
	_, err := fmt.Fprintf(cli.Stdout, "thermos %s (%s, %s/%s)\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}

func version() string {
	var built string
	if info, ok := debug.ReadBuildInfo(); ok {
		built = info.Main.Version
	}
	return cmp.Or(release, built, "(devel)")
}
