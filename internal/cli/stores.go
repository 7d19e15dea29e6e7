package cli

import (
	"os"

	"github.com/everyarch/everyarch/images/store"
	"github.com/everyarch/everyarch/images/store/opener"
	"github.com/everyarch/everyarch/internal/config"
)

var storeSettings = append([]*config.Entry{
	config.Mirrors.Entry, config.InsecureRegistries.Entry, config.CAFiles.Entry, config.RegistryTimeout.Entry,
}, cacheSettings...)

func (a *app) openStores() (store.Opener, error) {
	return opener.New(opener.Options{
		Environment: os.Environ(),
		Mirrors:     config.Mirrors.In(a.config),
		Insecure:    config.InsecureRegistries.In(a.config),
		CAFiles:     config.CAFiles.In(a.config),
		Timeout:     config.RegistryTimeout.In(a.config),
		Cache:       a.cache(),
		Warn:        func(message string) { a.say("warning: %s", message) },
	})
}
