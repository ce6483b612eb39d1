# The packages that we make, and those that we need

.PHONY: dist deb setup setup-bench

dist: ## write build/unspool-VERSION.tar.gz from the last commit, the same bytes each time
	@mkdir -p $(BUILD)
	git -c tar.umask=022 archive --prefix=unspool-$(VERSION)/ -o $(BUILD)/unspool-$(VERSION).tar HEAD
	gzip -fn $(BUILD)/unspool-$(VERSION).tar

deb: all ## write build/*.deb: unspool, unspool-record, libunspool1 and libunspool-dev
	MAKE=$(MAKE) .packaging/deb.sh $(VERSION) $(BUILD)

setup: ## install the Debian packages that the other goals need; alone, those of all but bench
	@.packaging/setup.sh $(or $(filter-out setup setup-bench,$(MAKECMDGOALS)),setup)

setup-bench: ## install those that only the benchmark needs
	@.packaging/setup.sh setup-bench
