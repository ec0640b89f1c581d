package faultline.lab;

import static com.google.inject.multibindings.OptionalBinder.newOptionalBinder;

import com.google.inject.Inject;
import com.google.inject.Module;
import com.google.inject.Scopes;
import io.trino.plugin.exchange.filesystem.FileSystemExchangePlugin;
import io.trino.server.PluginInstaller;
import io.trino.server.PluginManager;
import io.trino.server.Server;
import io.trino.spi.Plugin;
import java.util.List;

/** Trino's server with its plugins on the class path, where a class-data archive covers them. */
public final class LabServer extends Server {
  public static void main(String[] arguments) {
    new LabServer().start(arguments[0]);
  }

  @Override
  protected Iterable<? extends Module> getAdditionalModules() {
    Module module = binder -> {
      binder.bind(PluginManager.class).in(Scopes.SINGLETON);
      newOptionalBinder(binder, PluginInstaller.class).setBinding().to(Installer.class).in(Scopes.SINGLETON);
    };
    return List.of(module);
  }

  public static final class Installer implements PluginInstaller {
    private final PluginManager manager;

    @Inject
    public Installer(PluginManager manager) {
      this.manager = manager;
    }

    @Override
    public void loadPlugins() {
      installPlugin(new FileSystemExchangePlugin());
      installPlugin(new PacedPlugin());
    }

    @Override
    public void installPlugin(Plugin plugin) {
      manager.installPlugin(plugin);
    }
  }
}
