<?xml version="1.0" encoding="UTF-8"?>
<!-- Log4j's configuration for every Storm process. A worker's output is appended to its host's worker.log. -->
<Configuration shutdownHook="disable">
  <Appenders>
    <File name="file" fileName="${sys:storm.log.dir}/${sys:logfile.name}">
      <PatternLayout pattern="%d{UNIX_MILLIS} %p %c{1} %maxLen{%m}{300}%n"/>
    </File>
  </Appenders>
  <Loggers>
    <Logger name="org.apache.storm.shade" level="warn"/>
    <Logger name="org.apache.storm.utils.NimbusClient" level="warn"/>
    <Root level="info">
      <AppenderRef ref="file"/>
    </Root>
  </Loggers>
</Configuration>
