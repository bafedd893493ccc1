"""Well-known files that share an extension with message catalogues, and that programs read."""

# Patterns for the end of a path in lower case.
BY_NAME = {
    "an npm package manifest": "package.json bower.json",
    "a PHP package manifest": "composer.json",
    "a Dart package manifest": "pubspec.yaml l10n.yaml analysis_options.yaml",
    "a lock file": "*-lock.json *-lock.yaml *.lock.json npm-shrinkwrap.json",
    "the settings of a JavaScript tool": """tsconfig.json tsconfig.*.json jsconfig.json deno.json angular.json
        lerna.json nx.json turbo.json biome.json tslint.json typedoc.json renovate.json vercel.json
        firebase.json *.config.json .*rc.json .*rc.yml .*rc.yaml pnpm-workspace.yaml""",
    "the settings of an editor": ".vscode/*.json devcontainer.json",
    "the settings of a documentation site": """mkdocs.yml mkdocs.yaml _config.yml _toc.yml _quarto.yml
        hugo.yaml docfx.json .readthedocs.yml .readthedocs.yaml crowdin.yml""",
    "the settings of a translation tool": "i18n-tasks.yml .crowdin.yml",
    "a CI workflow": """.github/workflows/* .circleci/* .gitlab-ci.yml .travis.yml azure-pipelines.yml
        appveyor.yml bitbucket-pipelines.yml action.yml action.yaml dependabot.yml codecov.yml
        .pre-commit-config.yaml""",
    "a container's settings": "docker-compose*.yml docker-compose*.yaml compose.yml compose.yaml chart.yaml",
    "a JSON schema": "*.schema.json",
    "a Maven project": "pom.xml",
    "an Android manifest": "androidmanifest.xml",
    "the settings of a Java build": """gradle.properties gradle-wrapper.properties maven-wrapper.properties
        local.properties build.properties pom.properties sonar-project.properties keystore.properties""",
    "the settings of a Java program": """application.properties application-*.properties log4j*.properties
        logging.properties hibernate.properties""",
    "the settings of a .NET program": "appsettings.json appsettings.*.json launchsettings.json",
    "an Xcode asset's description": "*.xcassets/*contents.json",
}

# Top-level keys, all of which the file has.
BY_KEYS = {
    "a package manifest": ("name dependencies", "name devDependencies", "name version scripts"),
    "an app's manifest": ("manifest_version", "start_url icons", "short_name icons"),
    "the settings of a JavaScript tool": ("compilerOptions",),
    "a JSON schema": ("$schema properties", "$schema $defs", "$schema definitions"),
    "an OpenAPI description": ("openapi paths", "swagger paths"),
    "a Jupyter notebook": ("nbformat cells",),
    "GeoJSON": ("type features", "type geometry", "type coordinates"),
    "a source map": ("version mappings sources",),
    "a CI workflow": ("on jobs", "runs inputs"),
    "a Kubernetes manifest": ("apiVersion kind",),
    "a conda environment": ("channels dependencies",),
    "the settings of a documentation site": ("site_name nav", "site_name theme"),
    "a model's configuration": ("model_type architectures",),
}
