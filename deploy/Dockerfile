# From the repository's root: docker build -f deploy/Dockerfile -t kubestow .
ARG BASE=node:24-alpine

FROM ${BASE} AS build
WORKDIR /build
COPY . .
RUN npm ci --ignore-scripts --no-audit --no-fund
# Packing builds. The image holds what the npm package holds, with the locked versions of its dependencies.
RUN npm pack --silent && tar -xzf kubestow-*.tgz && cp package-lock.json package/
WORKDIR /build/package
RUN npm ci --omit=dev --ignore-scripts --no-audit --no-fund
RUN bin="$(node -p 'require("./package.json").bin.kubestow')" && chmod +x "$bin" && mkdir path && ln -s "../$bin" path/kubestow

FROM ${BASE}
COPY --from=build /build/package /opt/kubestow
ENV PATH=/opt/kubestow/path:$PATH
WORKDIR /tmp
# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
ENTRYPOINT ["kubestow"]
