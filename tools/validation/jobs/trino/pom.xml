<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>faultline.lab</groupId>
  <artifactId>trino</artifactId>
  <version>1</version>
  <properties>
    <trino.version>483</trino.version>
  </properties>
  <dependencies>
    <dependency>
      <groupId>io.trino</groupId>
      <artifactId>trino-main</artifactId>
      <version>${trino.version}</version>
    </dependency>
    <dependency>
      <groupId>io.trino</groupId>
      <artifactId>trino-exchange-filesystem</artifactId>
      <version>${trino.version}</version>
    </dependency>
  </dependencies>
</project>
